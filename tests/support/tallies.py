"""Tallies as a worker would send them."""

from tracegrade.grading.counting import Committed, NewlyCounted
from tracegrade.metrics.tally import Tally
from tracegrade.store.record import Record


def tally_batch(*graded):
    """Tally new invocations, each given with its results."""
    counted = [NewlyCounted(Record(invocation=each), True, True, None, list(results)) for each, results in graded]
    return Tally.of(Committed(counted))
