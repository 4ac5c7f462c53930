import pickle
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from prometheus_client import CollectorRegistry, Histogram

from tests.support.pipeline import Pipeline
from tests.support.tallies import tally_batch
from tests.support.turns import quote
from tracegrade.metrics.agents import MAX_TOOLS_PER_AGENT
from tracegrade.metrics.distribution import SCORE_BOUNDS
from tracegrade.metrics.labels import AgentLabels
from tracegrade.metrics.registry import Metrics
from tracegrade.metrics.releases import (
    DISPLACED_AFTER_SECONDS,
    MAX_MODELS_PER_RELEASE,
    MAX_RELEASES,
    REMOVED_AFTER_SECONDS,
    ReleaseCounters,
)
from tracegrade.text import OVERFLOW
from tracegrade_evals import Invocation, ModelUsage, Outcome, Result, ToolCall, Usage

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def tally_of(*invocations, results=()):
    tally = tally_batch(*((each, results) for each in invocations))
    return pickle.loads(pickle.dumps(tally))


def recorded(*tallies):
    metrics = Metrics(10)
    for tally in tallies:
        metrics.record(tally)
    return metrics.registry


def samples(collector, name):
    return [each for family in collector.collect() for each in family.samples if each.name == f"tracegrade_{name}"]


def values(collector, name, *labels):
    return {" ".join(each.labels[label] for label in labels): each.value for each in samples(collector, name)}


def test_an_invocation_counts_once_and_not_while_it_is_partial(database):
    pipeline = Pipeline(database)
    *children, root = quote("a")
    pipeline.send([*children[:2], replace(root, end=0)])
    pipeline.wait()
    registry = recorded(*pipeline.tallies)
    assert values(registry, "invocations_without_content_total") == {"": 0}
    assert values(registry, "tool_calls_total") == values(registry, "release_invocations_total") == {}
    for spans in ([*children, root], [replace(root, end=root.end + 1000)]):
        pipeline.send(spans)
        pipeline.wait()
    registry = recorded(*pipeline.tallies)
    assert values(registry, "tool_calls_total", "outcome") == {"ok": 1, "error": 0}
    assert values(registry, "release_invocations_total") == values(registry, "invocation_steps_count") == {"": 1}
    assert values(registry, "release_evaluations_total", "evaluator", "outcome")["grounding pass"] == 1


def test_only_an_invocation_with_neither_side_of_the_talk_is_without_content():
    tally = tally_of(Invocation(), Invocation(user_text=""), Invocation(final_response="Hello"))
    assert values(recorded(tally), "invocations_without_content_total") == {"": 1}


def test_steps_tokens_and_time_are_summed_and_absent_or_absurd_ones_left_out():
    calls = (ToolCall("find"), ToolCall("find", error=True), ToolCall("pay", error=None))
    registry = recorded(
        tally_of(
            Invocation(
                tool_calls=calls, usage=Usage(2, 400, 50), started_at=NOON, ended_at=NOON + timedelta(seconds=3)
            ),
            Invocation(usage=Usage(1, -5, 10**400), started_at=NOON, ended_at=NOON - timedelta(seconds=1)),
            Invocation(usage=Usage(1)),
        )
    )
    calls = values(registry, "tool_calls_total", "tool", "outcome")
    assert calls == {"find ok": 1, "find error": 1, "pay unknown": 1, "pay error": 0}
    assert values(registry, "tokens_total", "type") == {"input": 400, "output": 50}
    for name, total, count in [("steps", 7, 3), ("tokens", 450, 1), ("duration_seconds", 3, 1)]:
        assert values(registry, f"invocation_{name}_sum") == {"": total}
        assert values(registry, f"invocation_{name}_count") == {"": count}


def test_endless_tool_names_overflow_and_no_call_is_lost():
    registry = recorded(tally_of(Invocation(tool_calls=tuple(ToolCall(f"tool_{n}") for n in range(500)))))
    calls = {s.labels["tool"]: s.value for s in samples(registry, "tool_calls_total") if s.labels["outcome"] == "ok"}
    assert (len(calls), sum(calls.values())) == (MAX_TOOLS_PER_AGENT + 1, 500)


@given(st.lists(st.lists(st.floats(0, 1) | st.sampled_from(SCORE_BOUNDS), min_size=1), min_size=1))
def test_scores_added_in_batches_give_the_client_librarys_histogram(batches):
    expected = Histogram("tracegrade_score", "", buckets=SCORE_BOUNDS, registry=CollectorRegistry())
    for score in (score for batch in batches for score in batch):
        expected.observe(score)
    registry = recorded(
        *(tally_of(Invocation(), results=[Result("e", Outcome.PASS, score) for score in batch]) for batch in batches)
    )
    assert values(registry, "score_bucket", "le") == values(expected, "score_bucket", "le")
    assert values(registry, "score_sum") == pytest.approx(values(expected, "score_sum"))


def test_a_pass_in_the_same_bucket_does_not_hide_a_failures_exemplar():
    passing = Invocation(trace_id="good"), [Result("e", Outcome.PASS, 0.78)]
    failing = Invocation(trace_id="bad"), [Result("e", Outcome.FAIL, 0.72)]
    first, second = tally_batch(failing, passing), tally_batch(passing)
    [exemplar] = [each.exemplar for each in samples(recorded(first, second), "score_bucket") if each.exemplar]
    assert (exemplar.labels, exemplar.value) == ({"trace_id": "bad"}, 0.72)


def test_a_version_for_every_request_makes_few_series_and_the_steady_one_keeps_its_place():
    now, ever = 0, set()
    counters = ReleaseCounters(AgentLabels(10), lambda: now)
    for now in range(0, 2 * DISPLACED_AFTER_SECONDS, 10):
        counters.record(tally_of(Invocation(version="steady"), Invocation(version=f"once-{now}")))
        ever |= set(shown := values(counters, "release_invocations_total", "version"))
        assert len(shown) <= MAX_RELEASES + 1
    assert shown["steady"] == 2 * DISPLACED_AFTER_SECONDS / 10
    assert OVERFLOW in shown
    assert MAX_RELEASES + 1 < len(ever) <= 2 * MAX_RELEASES


def test_a_silent_release_is_removed():
    now = 0
    counters = ReleaseCounters(AgentLabels(10), lambda: now)
    counters.record(tally_of(Invocation(version="old"), results=[Result("e", Outcome.PASS, 1.0)]))
    now = REMOVED_AFTER_SECONDS + 1
    counters.record(tally_of(Invocation(model="new-model"), results=[Result("e", Outcome.FAIL, 0.0)]))
    assert values(counters, "release_invocations_total", "version") == {"new-model": 1}
    outcomes = values(counters, "release_evaluations_total", "version", "outcome")
    assert outcomes == {"new-model pass": 0, "new-model fail": 1}


def test_spending_is_by_each_calls_model_and_models_are_bounded():
    models = ModelUsage("main", 3, 1, cost_usd=0.5), *(ModelUsage(f"m{n}", 1) for n in range(20))
    registry = recorded(tally_of(Invocation(model="main", usage=Usage(models=models))))
    unpriced = values(registry, "model_unpriced_calls_total", "model")
    assert (len(unpriced), sum(unpriced.values()), unpriced["main"]) == (MAX_MODELS_PER_RELEASE + 1, 21, 1)
    assert values(registry, "model_cost_usd_total", "model")["main"] == 0.5
    assert not any(values(registry, "release_priced_total", "model").values())
