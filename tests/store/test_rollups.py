"""The rollups and the search columns agree with what was sent."""

import random
import statistics
from collections import Counter
from contextlib import closing

import pytest

from tests.support.fleet import CHANGED, FAILURES, Sent, fill, fleet
from tracegrade.durations import DAY, HOUR
from tracegrade.store.failure_kinds import FailureKind
from tracegrade.store.filter import Filter
from tracegrade.store.migrate import open_store
from tracegrade.store.reviews import Review
from tracegrade.store.rollups import Rollups
from tracegrade.store.search import scan
from tracegrade.store.sums import NO_FAILURE, total_of, total_of_groups
from tracegrade.workflows.reviews.saving import marks_on, save_review

NOW = 20_000 * DAY + 13.5 * HOUR
TURNS = fleet(NOW, conversations=8)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with closing(open_store(f"sqlite:///{tmp_path_factory.mktemp('fleet')}/store.db")) as database:
        fill(database, TURNS)
        yield database


def sums(database, **wanted):
    return total_of(each.sums for each in Rollups(database).periods(DAY, 0, wanted))


@pytest.mark.parametrize("wanted", [{}, {"service": "warehouse"}, {"agent": CHANGED[1], "model": "gpt-4o"}])
def test_the_sums_are_those_of_the_turns(filled, wanted):
    turns = [turn for turn in TURNS if all(getattr(turn, key) == value for key, value in wanted.items())]
    found, clean = sums(filled, **wanted), sum(not turn.failed for turn in turns)
    assert (found.turns, found.outcomes.count, found.outcomes.passed) == (len(turns), len(turns), clean)
    assert sum(kind.passed for kind in found.kinds.values()) == clean
    assert found.tools == Counter(turn.tool for turn in turns)
    codes = Counter()
    for kind, count in found.failures.items():
        codes[kind.evaluator, kind.code] += count
    expected = [FAILURES[turn.fault] for turn in turns if turn.fault]
    assert codes == Counter(expected + [("thumbs", "rated_low") for turn in turns if turn.thumbs is False])
    assert found.latency(0.5) == pytest.approx(statistics.median_low(turn.seconds for turn in turns), rel=0.026)
    counts, passes = total_of_groups(p.groups for p in Rollups(filled).periods(HOUR, 0, wanted, groups=True))[
        NO_FAILURE
    ]
    assert (sum(counts), sum(passes)) == (len(turns), clean)


def test_any_time_is_covered_once_to_the_hour(filled):
    rng = random.Random(0)
    for _ in range(60):
        since, until = sorted(
            NOW + rng.choice([rng.uniform(-5, 1), rng.randint(-5, 1) - 13.5 / 24]) * DAY for _ in "ab"
        )
        hours = [each for each in Rollups(filled).periods(HOUR, since, {}, until) if since < until]
        found = Rollups(filled).covering(since, until, {}, NOW) if since < until else []
        assert sum(each.sums.turns for each in found) == sum(each.sums.turns for each in hours)


@pytest.mark.parametrize(
    ("wanted", "test"),
    [
        ({"user_id": "user-3"}, lambda turn: turn.user == "user-3"),
        ({"model": "gpt-4o"}, lambda turn: turn.model == "gpt-4o"),
        ({"release": "2.0"}, lambda turn: turn.version == "2.0"),
        ({"code": "call_failed"}, lambda turn: turn.fault == "tool_down"),
        ({"code": "rated_low", "evaluator": "thumbs"}, lambda turn: turn.thumbs is False),
        ({"failure": "tool_errors~call_failed~get_fee"}, lambda turn: turn.fault == "tool_down"),
        ({"attribute": "tenant=south"}, lambda turn: turn.tenant == "south"),
    ],
)
def test_a_filter_finds_its_turns(filled, wanted, test):
    found = {record.invocation.trace_id for record in scan(filled, Filter(**wanted))}
    assert found == {turn.trace_id for turn in TURNS if test(turn)} != set()


def test_a_turn_with_two_failures_is_clean_once_both_are_marked_wrong(database):
    pipeline = fill(database, [Sent("a", NOW, fault="tool_down", thumbs=False)])
    both = {FailureKind("tool_errors", "call_failed", "get_price"): 1, FailureKind("thumbs", "rated_low", None): 1}
    for wrong in ([], ["thumbs"], ["thumbs", "tool_errors"], ["tool_errors"], []):
        [record] = pipeline.records()
        save_review(database, record.invocation.id, Review(), marks_on(record, dict.fromkeys(wrong, "wrong")))
        pipeline.reader.step()
        found = sums(database)
        assert (found.outcomes.count, found.outcomes.passed) == (1, len(wrong) == 2)
        assert found.failures == {kind: 1 for kind in both if kind.evaluator not in wrong}
        assert len(pipeline.records(code="call_failed")) == ("tool_errors" not in wrong)
