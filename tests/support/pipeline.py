"""The service's pipeline in this process, on a clock that the test moves."""

from collections import Counter

from tests.support import otlp
from tracegrade.config import Config
from tracegrade.grading.grader import Grader
from tracegrade.grading.processor import Processor
from tracegrade.ingest.otlp.chunks import Signal, split_request
from tracegrade.ingest.sanitizer import pack_chunk
from tracegrade.metrics.tally import Tally
from tracegrade.store.filter import Filter
from tracegrade.store.inbox import Inbox
from tracegrade.store.part_queue import PartQueue
from tracegrade.store.search import scan

GRACE, IDLE, LATE = 10, 300, 3600


class Pipeline:
    def __init__(self, database, **config):
        self.database = database
        self.now = 1_000_000.0
        self.config = Config.model_validate(config)
        self.inbox = Inbox(database, self.config.traces.grace_seconds, self.config.traces.idle_seconds)
        self.leases = PartQueue(database)
        self.processor = self.new_processor()
        self.tallies = []

    def new_processor(self):
        return Processor(self.database, self.config, Grader(self.config), clock=lambda: self.now)

    def send(self, spans):
        self._add(otlp.traces(spans), Signal.TRACES)

    def send_logs(self, *args, **options):
        self._add(otlp.logs(*args, **options), Signal.LOGS)

    def _add(self, body, signal):
        self.inbox.add([pack_chunk(chunk, self.now) for chunk in split_request(body, signal).chunks])

    def wait(self, seconds=GRACE):
        """Let time pass and do all that is then due. Returns the stored records."""
        self.now += seconds
        while committed := self.processor.step():
            self.tallies.append(Tally.of(committed))
        self.inbox.expire(self.now)
        return self.records()

    def records(self, **wanted):
        return list(scan(self.database, Filter(**wanted)))

    def counted_invocations(self):
        return sum(tally.invocations.total() for tally in self.tallies)

    def counted_outcomes(self, evaluator):
        counts = Counter()
        for tally in self.tallies:
            for (_, _, name, outcome, _), count in tally.outcomes.items():
                counts[outcome.value] += count * (name == evaluator)
        return +counts

    def counted_unscored(self):
        return Counter(reason for tally in self.tallies for _, reason in tally.unscored.elements())


def result_of(record, evaluator):
    return next(result for result in record.results if result.evaluator == evaluator)
