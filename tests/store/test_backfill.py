"""Which invocations are history, and the time that each is filed under."""

from datetime import UTC, datetime

import pytest

from tests.support.otlp import trace_id
from tests.support.pipeline import Pipeline
from tests.support.spans import EPOCH
from tests.support.turns import turn
from tracegrade.durations import DAY, HOUR
from tracegrade.regression.reader import ScoreQueueReader
from tracegrade.store.filter import Filter
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import Rollups
from tracegrade.workflows.export.selection import select

START = EPOCH / 1e9


@pytest.fixture
def pipeline(database):
    pipeline = Pipeline(database, default_evaluators=False, evaluators={"grounding": {}})
    pipeline.now = START
    return pipeline


def send(pipeline, names, age=0, said="$80", **resource):
    for name in names:
        calls, later = [("get_fee", {}, {"fee": 80})], pipeline.now - START - age
        pipeline.send(turn(name, f"The fee for {name}?", calls, f"The fee is {said}.", later=later, **resource))
    pipeline.wait()
    ScoreQueueReader(pipeline.database, pipeline.config, lambda: pipeline.now).step()
    pipeline.now += 20  # The reader's lease ends.


def is_backfill(pipeline, name, age, **resource):
    send(pipeline, [name], age, **resource)
    [record] = pipeline.records(trace_id=trace_id(name))
    return record.backfill_at is not None


def test_late_spans_and_wrong_clocks_are_live_and_old_turns_are_not(pipeline):
    assert not is_backfill(pipeline, "a clock hours behind", 5 * HOUR)
    assert not is_backfill(pipeline, "and again", 5 * HOUR)
    assert not is_backfill(pipeline, "on time", 0)
    assert not is_backfill(pipeline, "late", 40 * 60)
    assert not is_backfill(pipeline, "ahead", -3 * DAY)
    assert not is_backfill(pipeline, "a clock never set", START - 1000)
    assert not is_backfill(pipeline, "another host", 5 * HOUR, host_name="b")
    assert is_backfill(pipeline, "this morning", 5 * HOUR)
    assert is_backfill(pipeline, "last week", 7 * DAY, host_name="c")


def test_an_exporter_that_catches_up_is_live_in_any_order(pipeline):
    send(pipeline, ["before the outage"])
    pipeline.now += 6 * HOUR
    assert not any(is_backfill(pipeline, hours, hours * HOUR) for hours in (0, 5.9, 3))


def test_backfill_is_graded_and_filed_under_its_own_day_and_raises_nothing(pipeline, database):
    send(pipeline, range(100))
    send(pipeline, range(100, 130), 30 * DAY, "$977.13")
    assert RegressionStore(database).regressions(active=True) == []
    assert pipeline.counted_outcomes("grounding") == {"pass": 100}
    old, today = Rollups(database).read(DAY, 0, {"name": "grounding"})
    assert (today.start - old.start, old.count, old.passed, today.count) == (30 * DAY, 30, 0, 100)
    since, until = (datetime.fromtimestamp(at, UTC) for at in (old.start, old.start + DAY))
    assert len(pipeline.records(since=since, until=until, outcome="fail")) == 30


@pytest.mark.parametrize("behind", [120, 3 * HOUR, -HOUR])
def test_a_regression_selects_its_failures_whatever_the_senders_clock(pipeline, database, behind):
    send(pipeline, range(100), behind)
    send(pipeline, range(100, 130), behind, "$977.13")
    [regression] = RegressionStore(database).regressions(active=True)
    since = datetime.fromtimestamp(regression.drop.began_at, UTC)
    assert len(pipeline.records(since=since)) == regression.drop.after.count == 30
    assert len({each.invocation.id for each in select(database, Filter(), regression.id)}) == 30
