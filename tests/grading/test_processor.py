"""Spans arrive split, out of order, twice or late."""

import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.otlp import in_trace, trace_id
from tests.support.pipeline import GRACE, IDLE, LATE, Pipeline, result_of
from tests.support.spans import agent, chat, log, says, span, user
from tests.support.turns import quote, turn
from tracegrade.grading import processor, rebuilder
from tracegrade.grading.part_work import PartWork, in_groups
from tracegrade.grading.plan import Plan
from tracegrade.store.invocations import Invocations
from tracegrade.store.migrate import open_store
from tracegrade.store.part_queue import Part

DETAILS = "gen_ai.client.inference.operation.details"


def test_a_trace_is_scored_when_its_grace_period_ends(database):
    pipeline = Pipeline(database)
    pipeline.send(quote("a"))
    assert pipeline.wait(GRACE - 1) == []
    [record] = pipeline.wait(1)
    assert result_of(record, "grounding").passed
    assert pipeline.leases.backlog(pipeline.now).total == 0


def test_a_request_delivered_twice_changes_nothing(database):
    pipeline = Pipeline(database)
    pipeline.send(quote("a"))
    pipeline.wait(GRACE - 1)
    pipeline.send(quote("a"))
    first = pipeline.wait(1)
    assert len(first) == 1
    pipeline.send(quote("a"))
    assert pipeline.wait() == first
    assert pipeline.counted_invocations() == 1
    assert pipeline.counted_outcomes("grounding") == {"pass": 1}


def test_a_trace_delivered_unfinished_and_then_complete_is_counted_once(database):
    pipeline = Pipeline(database)
    *children, root = quote("a")
    pipeline.send([*children[:2], replace(root, end=0)])
    [unfinished] = pipeline.wait()
    assert unfinished.invocation.partial
    assert pipeline.counted_outcomes("tool_loops") == {}
    pipeline.send([*children, root])
    [complete] = pipeline.wait()
    assert (complete.invocation.partial, complete.invocation.final_response) == (False, "The fee is $80.")
    assert pipeline.counted_invocations() == 1
    assert pipeline.counted_outcomes("grounding") == pipeline.counted_outcomes("tool_loops") == {"pass": 1}


def test_a_run_that_is_silent_for_74_seconds_is_scored_once_after_its_root(database):
    pipeline = Pipeline(database)
    first, *rest = quote("a")
    pipeline.send([first])
    assert pipeline.wait(74) == []
    pipeline.send(rest)
    [record] = pipeline.wait()
    assert not record.invocation.partial
    assert pipeline.counted_outcomes("grounding") == {"pass": 1}


def test_a_senders_clock_has_no_say_in_when_a_trace_is_ready(database):
    pipeline = Pipeline(database)
    pipeline.now = 1_800_000_000.0
    pipeline.send(quote("ahead", later=3600) + quote("behind", later=-3600))
    assert pipeline.wait(GRACE - 1) == []
    assert len(pipeline.wait(1)) == 2


def test_an_agent_whose_remote_parent_never_arrives_is_ready_after_the_grace_period(database):
    pipeline = Pipeline(database)
    *children, root = quote("a")
    pipeline.send([*children, replace(root, parent_id="f" * 16, local_root=True)])
    assert [record.invocation.partial for record in pipeline.wait()] == [False]


def test_a_trace_with_no_root_is_partial_after_the_idle_time_and_stays_out_of_the_rates(database):
    pipeline = Pipeline(database)
    pipeline.send(quote("a")[:-1])
    assert pipeline.wait(IDLE - 1) == []
    [record] = pipeline.wait(1)
    assert record.invocation.partial
    assert pipeline.counted_outcomes("tool_loops") == {}
    assert pipeline.counted_unscored() == {"partial": 1}


def test_an_invocation_keeps_its_old_id_as_a_link_when_late_data_changes_its_outermost_span(database):
    pipeline = Pipeline(database)
    inner = [agent(2, 1, "inner", until=9), chat(3, 2, [user("Hi")], says("Hello."))]
    pipeline.send(inner)
    [early] = pipeline.wait(IDLE)
    pipeline.send([agent(1, name="outer")])
    [late] = pipeline.wait()
    assert late.invocation.agent == "outer"
    assert late.invocation.id != early.invocation.id
    assert Invocations(database).get(early.invocation.id) == late
    assert pipeline.counted_invocations() == 1
    assert pipeline.counted_outcomes("data_leak") == {"pass": 1}


def test_a_second_run_in_a_trace_waits_for_its_own_root(database):
    pipeline = Pipeline(database)
    pipeline.send([agent(1, until=5), chat(2, 1, [user("One")], says("1")), chat(12, 11, [user("Two")], says("2"))])
    assert [record.invocation.user_text for record in pipeline.wait()] == ["One"]
    pipeline.send([agent(11, until=15)])
    assert [(r.invocation.user_text, r.invocation.partial) for r in pipeline.wait()] == [("One", False), ("Two", False)]
    assert pipeline.counted_unscored() == {}


def test_content_in_a_late_log_record_turns_a_skip_into_a_score(database):
    pipeline = Pipeline(database)
    pipeline.send([agent(1), chat(2, 1)])
    assert result_of(pipeline.wait()[0], "data_leak").outcome == "skipped"
    content = {"gen_ai.input.messages": [user("Hi")], "gen_ai.output.messages": [says("Hello.")]}
    pipeline.send_logs([log(2, DETAILS, attributes=content)], resource={"service.name": "unknown_service:python"})
    [record] = pipeline.wait()
    assert record.invocation.final_response == "Hello."
    assert pipeline.counted_outcomes("data_leak") == {"skipped": 1, "pass": 1}
    assert pipeline.counted_outcomes("tool_loops").total() == 1


def test_evaluation_events_start_no_rebuild(database):
    pipeline = Pipeline(database)
    pipeline.send(quote("a"))
    pipeline.wait()
    event = log(1, "gen_ai.evaluation.result", attributes={"gen_ai.evaluation.name": "grounding"})
    pipeline.send_logs([event], trace_id("a"))
    assert pipeline.leases.backlog(pipeline.now).total == 0


def test_each_service_in_a_trace_has_its_own_invocation_and_its_own_clock(database):
    pipeline = Pipeline(database)
    remote = [agent(21, 3, "remote", local_root=True), chat(22, 21, [user("Fee?")], says("80"))]
    *children, root = quote("a")
    pipeline.send(children + in_trace("a", remote, service_name="billing"))
    assert [record.invocation.service for record in pipeline.wait()] == ["billing"]
    pipeline.send([root])
    assert {record.invocation.service for record in pipeline.wait()} == {"billing", "support"}


def test_an_ordinary_trace_is_never_queued_and_is_soon_forgotten(database):
    pipeline = Pipeline(database)
    pipeline.send([span(1, name="GET /health"), span(2, 1, "SELECT", attributes={"db.system": "sqlite"})])
    assert pipeline.leases.backlog(pipeline.now).total == 0
    assert pipeline.inbox.expire(pipeline.now + IDLE) == 1
    assert pipeline.wait(IDLE) == []


def test_a_plain_root_that_comes_before_its_agent_spans_still_counts_as_their_root(database):
    pipeline = Pipeline(database)
    pipeline.send([span(1, name="POST /chat", until=100)])
    pipeline.send([agent(2, 1), chat(3, 2, [user("Hi")], says("Hello."))])
    assert len(pipeline.wait()) == 1


def test_a_fragment_that_comes_after_the_spans_have_expired_does_not_replace_the_invocation(database):
    pipeline = Pipeline(database)
    pipeline.send(quote("a"))
    whole = pipeline.wait()
    pipeline.wait(LATE)
    pipeline.send(quote("a")[2:])
    assert pipeline.wait() == whole
    assert sum(tally.too_late for tally in pipeline.tallies) == 1
    assert pipeline.counted_invocations() == 1


def test_a_new_turn_in_a_trace_whose_spans_have_expired_is_an_invocation(database):
    pipeline = Pipeline(database)
    pipeline.send([agent(1, until=5), chat(2, 1, [user("One")], says("1"))])
    pipeline.wait()
    pipeline.wait(LATE)
    pipeline.send([agent(11, until=15), chat(12, 11, [user("Two")], says("2"))])
    assert [record.invocation.user_text for record in pipeline.wait()] == ["One", "Two"]


def test_a_batch_that_runs_long_commits_what_it_has_and_puts_the_rest_back(database, monkeypatch):
    monkeypatch.setattr(processor, "BATCH_SECONDS", 0)
    pipeline = Pipeline(database)
    pipeline.send(quote("a") + quote("b", later=1) + quote("c", later=2))
    assert len(pipeline.wait()) == 3
    assert [tally.invocations.total() for tally in pipeline.tallies] == [1, 1, 1]


def test_turns_graded_together_get_their_own_results_and_one_that_breaks_is_set_aside_alone(database, monkeypatch):
    real = Plan.checks_for

    def fragile(plan, invocation):
        if invocation.trace_id == trace_id("bad"):
            raise KeyError("the customer's words")
        reference, checks = real(plan, invocation)
        return reference, checks[:2] if invocation.trace_id == trace_id("short") else checks

    monkeypatch.setattr(Plan, "checks_for", fragile)
    pipeline = Pipeline(database)
    for names in (["short", "first"], ["bad", "second"]):
        pipeline.send([span for name in names for span in quote(name)])
        counts = {record.invocation.trace_id: len(record.results) for record in pipeline.wait()}
    assert counts == {trace_id("short"): 2, trace_id("first"): 10, trace_id("second"): 10}
    assert sum(tally.set_aside for tally in pipeline.tallies) == 1


def test_a_large_part_is_rebuilt_alone_and_small_ones_in_bounded_groups():
    batch = [PartWork(Part((b"", 0), 0, 0, 0, 0, False, size)) for size in (9, 5 << 20, *[9] * 65)]
    assert [len(group) for group in in_groups(batch)] == [1, 1, 64, 1]


def test_a_part_on_which_the_rebuild_fails_is_set_aside_alone(database, monkeypatch, caplog):
    real = rebuilder.rebuild_in_stages

    def fragile(spans, *rest):
        yield
        if spans[0].trace_id == trace_id("bad"):
            raise KeyError("the customer's words")
        return (yield from real(spans, *rest))

    monkeypatch.setattr(rebuilder, "rebuild_in_stages", fragile)
    pipeline = Pipeline(database)
    pipeline.send(quote("bad") + quote("good"))
    assert [record.invocation.trace_id for record in pipeline.wait()] == [trace_id("good")]
    assert sum(tally.set_aside for tally in pipeline.tallies) == 1
    assert trace_id("bad") in caplog.text
    assert "customer's words" not in caplog.text


SPANS = turn("p", calls=[("find", {"id": 7}, {"city": "Oslo"}), ("find", {"id": 8}, {"city": "Bern"})], session="s")


@given(
    extra=st.lists(st.sampled_from(SPANS), max_size=6),
    random=st.randoms(use_true_random=False),
    steps=st.lists(st.tuples(st.integers(1, 4), st.sampled_from([0, 1, GRACE, IDLE])), min_size=12, max_size=12),
)
@pytest.mark.slow
def test_any_splitting_order_duplication_and_timing_gives_the_same_invocation(extra, random, steps):
    def delivered(requests):
        with tempfile.TemporaryDirectory() as folder:
            pipeline = Pipeline(open_store(f"sqlite:///{folder}/store.db"))
            for spans, pause in requests:
                pipeline.send(spans)
                pipeline.wait(pause)
            [record] = pipeline.wait()
            pipeline.database.close()
        return (
            record.invocation,
            record.results,
            pipeline.counted_invocations(),
            pipeline.counted_outcomes("tool_loops"),
        )

    pending = SPANS + extra
    random.shuffle(pending)
    requests = []
    for size, pause in steps:
        if pending:
            requests.append((pending[:size], pause))
            pending = pending[size:]
    *got, outcomes = delivered(requests)
    assert got == list(delivered([(SPANS, 0)])[:3])
    assert outcomes["pass"] == 1
