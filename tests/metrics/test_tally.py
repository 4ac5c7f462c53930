import random

from tests.support.tallies import tally_batch
from tracegrade.metrics.tally import Tally
from tracegrade_evals import Invocation, Outcome, Result


def test_a_batch_is_tallied_as_its_invocations_would_be_one_by_one():
    rng, graded, one_by_one = random.Random(1), [], Tally()
    verdicts = [(Outcome.PASS, 1.0), (Outcome.PASS, 0.75), (Outcome.FAIL, 0.75), (Outcome.FAIL, 0.71875)]
    for index in range(200):
        invocation = Invocation(trace_id=f"{index:032x}", agent=rng.choice("ab"), version="1")
        results = [Result(name, *rng.choice([*verdicts, (Outcome.SKIPPED, None)])) for name in "xy"]
        graded.append((invocation, results))
        agent = None, None, invocation.agent
        for each in results:
            one_by_one.outcomes[agent, "1", each.evaluator, each.outcome, each.code] += 1
            if each.score is not None:
                one_by_one.scores[agent, each.evaluator].add(each.score, invocation.trace_id, each.failed)

    def contents(tally):
        return tally.outcomes, {key: (each.counts, each.total, each.exemplars) for key, each in tally.scores.items()}

    assert contents(tally_batch(*graded)) == contents(one_by_one)
