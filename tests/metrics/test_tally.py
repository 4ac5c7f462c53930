import random

from tracegrade.grading.counting import Committed, NewlyCounted
from tracegrade.metrics.tally import Tally
from tracegrade.store.record import Record
from tracegrade_evals import Invocation, Outcome, Result


def test_a_batch_is_tallied_as_its_invocations_would_be_one_by_one():
    rng, counted, one_by_one = random.Random(1), [], Tally()
    verdicts = [(Outcome.PASS, 1.0), (Outcome.PASS, 0.75), (Outcome.FAIL, 0.75), (Outcome.FAIL, 0.71875)]
    for index in range(200):
        invocation = Invocation(trace_id=f"{index:032x}", agent=rng.choice("ab"), version="1")
        results = [Result(name, *rng.choice([*verdicts, (Outcome.SKIPPED, None)])) for name in "xy"]
        counted.append(NewlyCounted(Record(invocation=invocation), True, True, None, results))
        one_by_one.add(invocation, True, True, None, results)

    def contents(tally):
        return tally.outcomes, {key: (each.counts, each.total, each.exemplars) for key, each in tally.scores.items()}

    assert contents(Tally.of(Committed(counted))) == contents(one_by_one)
