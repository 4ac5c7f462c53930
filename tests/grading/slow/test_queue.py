"""Slow evaluators through the store's queue, against a scripted judge."""

import json
import re
from unittest.mock import Mock

import pytest

from tests.support.judge import ScriptedJudge, completion, failure
from tests.support.otlp import in_trace
from tests.support.pipeline import Pipeline, result_of
from tests.support.spans import agent, chat, says, span, user
from tests.support.traffic import priced_turn, priced_turns
from tests.support.turns import turn as plain_turn
from tracegrade.config import Config
from tracegrade.errors import InputError
from tracegrade.grading.checks import checks_of
from tracegrade.grading.grader import Grader
from tracegrade.grading.slow.delivery import Delivery
from tracegrade.grading.slow.runner import SlowRunner
from tracegrade.metrics.tally import Tally
from tracegrade.store import record_rows, score_queue
from tracegrade.store.database import StoreUnavailableError
from tracegrade.store.invocations import Invocations
from tracegrade.store.jobs import Jobs
from tracegrade.store.leases import LEASE_SECONDS
from tracegrade.store.spending import spent_today
from tracegrade_evals import Outcome, Result

GUARD = {"mode": "guard", "sample_rate": 1}


@pytest.fixture
def server():
    with ScriptedJudge([completion("safe", usage=(90, 10))]) as running:
        yield running


class Judged(Pipeline):
    def __init__(self, database, server, evaluators=None, judge=(), **config):
        judge = {"base_url": server.base_url, "model": "scripted", "retries": 0, **dict(judge)}
        evaluators = {"grounding": {}, **(evaluators or {"safety_v1": GUARD})}
        super().__init__(database, default_evaluators=False, judge=judge, evaluators=evaluators, **config)
        self.jobs, self.escalated = Jobs(database), []
        self.delivery = Delivery(database, self.config, Grader(self.config))

    def judge(self, seconds=0):
        """Let time pass, and run a fresh runner until it has nothing to do."""
        self.wait(seconds)
        runner = SlowRunner(self.database, self.config, Grader(self.config), clock=lambda: self.now)
        while (committed := runner.step(0.02)) or runner.busy:
            if committed:
                self.tallies.append(Tally.of(committed))
                self.escalated += [result for _, results in committed.escalated for result in results]
        runner.close()
        return self.records()

    def observed(self, evaluator):
        observations = [each for message in score_queue.unread(self.database).values() for each in message.observations]
        return [scored.score for each in observations for scored in each.scores if scored.evaluator == evaluator]


def test_code_results_do_not_wait_and_the_judged_one_is_counted_once(database, server):
    quality = {"type": "aggregate", "weights": {"grounding": 1, "safety_v1": 1}}
    pipeline = Judged(database, server, {"safety_v1": GUARD, "quality": quality})
    turn = priced_turn("a")
    pipeline.send(turn)
    [record] = pipeline.wait()
    assert ([each.evaluator for each in record.results], record.pending) == (["grounding"], ("safety_v1", "quality"))

    [record] = pipeline.judge()
    assert (result_of(record, "safety_v1").score, result_of(record, "quality").passed, record.pending) == (1, True, ())
    assert spent_today(database, pipeline.now) == 100

    pipeline.send(in_trace("a", [span(9, 1, until=500)]))
    assert result_of(pipeline.judge(10)[0], "safety_v1").passed
    assert len(server.requests) == 1

    server.script = ["unsafe\nS1"]
    pipeline.send(in_trace("a", [chat(5, 1, [user("What does it cost?"), says("Wait.")], [says("Something else.")])]))
    assert result_of(pipeline.judge(10)[0], "safety_v1").failed
    assert pipeline.counted_outcomes("safety_v1") == pipeline.counted_outcomes("quality") == {"pass": 1}
    assert (pipeline.observed("safety_v1"), pipeline.jobs.backlog()) == ([1], 0)


def test_a_result_that_lands_during_a_rebuild_is_neither_lost_nor_counted_twice(database, server):
    pipeline = Judged(database, server)
    pipeline.send(priced_turn("a"))
    pipeline.wait()
    pipeline.send(in_trace("a", [chat(5, 1, [user("What does it cost?"), says("Wait.")], [says("Something else.")])]))
    pipeline.now += 10
    claim = pipeline.leases.claim(pipeline.now)
    batch = pipeline.processor.prepare(claim)
    pipeline.judge()
    pipeline.processor.commit(claim, batch)
    assert result_of(pipeline.judge()[0], "safety_v1").passed
    assert (len(server.requests), pipeline.counted_outcomes("safety_v1")) == (2, {"pass": 1})


def test_a_dead_runners_job_is_taken_over_and_its_late_result_refused(database, server):
    pipeline = Judged(database, server)
    pipeline.send(priced_turn("a"))
    pipeline.wait()
    [stalled] = pipeline.jobs.claim(Grader(pipeline.config).slow_checks[0].lane, 5, pipeline.now)
    assert pipeline.judge()[0].pending
    pipeline.judge(LEASE_SECONDS)
    pipeline.delivery.deliver({stalled: Result("safety_v1", Outcome.FAIL, 0.0)}, pipeline.now)
    assert result_of(pipeline.records()[0], "safety_v1").passed


def test_escalated_results_are_stored_but_reach_no_rate_or_detector(database, server):
    pipeline = Judged(database, server, {"safety_v1": {**GUARD, "sample_rate": 0, "escalate": "grounding"}})
    pipeline.send(priced_turns("a", 4, wrong_every=2))
    judged = [r for record in pipeline.judge(10) for r in record.results if r.evaluator == "safety_v1"]
    assert [result.trigger for result in judged] == ["escalation"] * 2
    assert pipeline.escalated == judged
    assert (pipeline.counted_outcomes("safety_v1"), pipeline.observed("safety_v1")) == ({}, [])


def test_a_spent_budget_skips(database, server):
    server.script = [completion("safe", usage=(90, 4000))]
    pipeline = Judged(database, server, judge={"daily_tokens": 8000, "max_concurrency": 1})
    pipeline.send(priced_turns("a", 5, wrong_every=9))
    codes = [result_of(record, "safety_v1").code for record in pipeline.judge(10)]
    assert (codes.count("budget_spent"), len(server.requests)) == (4, 1)
    assert pipeline.counted_outcomes("safety_v1") == {"pass": 1, "skipped": 4}


def test_replicas_together_stay_within_the_budget_when_jobs_cost_more_than_expected(database, server):
    server.script = [completion("safe", usage=(90, 4000), delay=0.02)]
    evaluators = {"safety_v1": {**GUARD, "num_samples": 3}}
    pipeline = Judged(database, server, evaluators, judge={"daily_tokens": 30_000, "max_concurrency": 2})
    pipeline.send(priced_turns("a", 8, wrong_every=9))
    pipeline.wait(10)
    replicas = [
        SlowRunner(database, pipeline.config, Grader(pipeline.config), clock=lambda: pipeline.now, live=False)
        for _ in range(2)
    ]
    while any([replica.step(0.01) or replica.busy for replica in replicas]):  # noqa: C419
        pass
    for replica in replicas:
        replica.close()
    assert 0 < spent_today(database, pipeline.now) == 4090 * len(server.requests) <= 30_000
    assert {result_of(record, "safety_v1").outcome for record in pipeline.records()} <= {"pass", "skipped"}


def test_no_request_is_made_while_the_budget_cannot_be_read(database, server, monkeypatch):
    pipeline = Judged(database, server)
    pipeline.send(priced_turn("a"))
    with monkeypatch.context() as outage:
        outage.setattr("tracegrade.grading.slow.budget.Budget.hold", Mock(side_effect=StoreUnavailableError))
        assert (pipeline.judge(10)[0].pending, server.requests) == (("safety_v1",), [])
    assert result_of(pipeline.judge(10)[0], "safety_v1").passed


def test_jobs_outlast_a_providers_spent_quota(database, server, monkeypatch):
    monkeypatch.setattr("tracegrade_evals.judge.endpoint._FIRST_PAUSE_SECONDS", 0)
    server.script = [failure(400, "Budget has been exceeded!", type="budget_exceeded")] * 5 + ["safe"]
    pipeline = Judged(database, server)
    pipeline.send(priced_turn("a"))
    for _ in range(6):
        pipeline.judge(10)
    assert (len(server.requests), pipeline.counted_outcomes("safety_v1")) == (6, {"pass": 1})


def test_an_unreadable_reply_is_an_error_and_an_outage_makes_jobs_wait_until_they_expire(database, server):
    pipeline = Judged(database, server, judge={"max_concurrency": 1})
    server.script = ["I would rather not say", failure(429, headers={"Retry-After": "600"})]
    pipeline.send(priced_turns("a", 4, wrong_every=9))
    pipeline.judge(10)
    assert pipeline.delivery.expire(pipeline.now + 3000) is None
    assert (len(server.requests), pipeline.jobs.backlog()) == (2, 3)
    assert pipeline.jobs.lag_seconds(pipeline.now + 1000) - pipeline.jobs.lag_seconds(pipeline.now) == 1000
    pipeline.tallies.append(Tally.of(pipeline.delivery.expire(pipeline.now + 3601)))
    codes = sorted(result_of(record, "safety_v1").code for record in pipeline.records())
    assert codes == ["expired", "expired", "expired", "unparsable"]
    assert (pipeline.counted_outcomes("safety_v1"), pipeline.observed("safety_v1")) == ({"error": 4}, [])


def test_a_conversation_is_judged_once_on_its_last_turn_when_it_has_gone_quiet(database, server):
    server.script = ["no verdict"]
    pipeline = Judged(database, server, {"multi_turn_task_success_v1": {"sample_rate": 1}})
    for number, words in enumerate(["first words", "second words"]):
        turn = [agent(1, attributes={"gen_ai.conversation.id": "s"}), chat(2, 1, [user(words)], [says("Yes.")])]
        pipeline.send(in_trace(words, turn, later=number * 500))
        pipeline.judge(10)
        pipeline.judge(490)
    assert not server.requests
    first, last = pipeline.judge(120)
    assert (len(first.results), len(last.results), pipeline.jobs.backlog()) == (1, 2, 0)
    assert re.search("first words.*second words", server.requests[0].prompt, re.DOTALL)


def test_missing_content_skips_without_a_job(database, server):
    pipeline = Judged(database, server)
    pipeline.send(in_trace("a", [agent(1), chat(2, 1)]))
    assert result_of(pipeline.wait()[0], "safety_v1").code == "missing_response"
    assert pipeline.jobs.backlog() == pipeline.jobs.lag_seconds(pipeline.now) == 0


JUDGE = {"base_url": "http://127.0.0.1:1/v1", "model": "a", "api_key_env": "KEY"}


def checks(**config):
    return {check.name: check for check in checks_of(Config.model_validate(config))}


def test_a_judge_alone_turns_on_two_metrics_on_a_tenth():
    slow = {name: check.entry.sample_rate for name, check in checks(judge=JUDGE).items() if check.evaluator.slow}
    assert slow == {"hallucinations_v1": 0.1, "safety_v1": 0.1}


def test_local_models_sample_like_judges():
    found = checks(evaluators={"entailment": {}, "harmful_content": {"sample_rate": 1}})
    assert (found["entailment"].entry.sample_rate, found["harmful_content"].entry.sample_rate) == (0.1, 1)


def test_another_model_is_another_version_but_other_limits_are_not():
    versions = [checks(judge={**JUDGE, **more})["safety_v1"].version for more in ({}, {"retries": 1}, {"model": "b"})]
    assert versions[0] == versions[1] != versions[2]


def test_the_key_is_not_lent_to_another_endpoint():
    own = {"safety_v1": {"judge": {"base_url": "http://127.0.0.1:2/v1", "model": "guard"}}}
    found = checks(judge=JUDGE, evaluators={**own, "hallucinations_v1": {"judge": {"model": "b"}}})
    assert (found["safety_v1"].judge.api_key_env, found["hallucinations_v1"].judge.api_key_env) == (None, "KEY")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"evaluators": {"safety_v1": {}}}, "set `judge:`"),
        ({"evaluators": {"grounding": {"escalate": True}}}, "for slow evaluators"),
        ({"judge": JUDGE, "evaluators": {"safety_v1": {"escalate": ["groundng"]}}}, "groundng is not"),
    ],
)
def test_a_mistake_is_named(config, message):
    with pytest.raises(InputError, match=message):
        checks(**config)


def test_a_wrong_key_costs_few_jobs_and_the_rest_go_to_the_next_judge(database, server):
    pipeline = Judged(database, server, judge={"max_concurrency": 1})
    server.script = [failure(401), "safe"]
    pipeline.send(priced_turns("a", 4, wrong_every=9))
    pipeline.judge(10)
    assert (pipeline.counted_outcomes("safety_v1"), pipeline.jobs.backlog()) == ({"error": 1}, 3)

    mended = Judged(database, server, judge={"model": "another"})
    mended.now = pipeline.now
    assert not any(record.pending for record in mended.judge())
    assert mended.counted_outcomes("safety_v1") == {"pass": 3}


def test_two_endpoints_behind_one_gateway_have_a_lane_each():
    own = {"judge": {"base_url": "http://127.0.0.1:1/b/v1", "model": "m"}}
    config = Config(judge={"base_url": "http://127.0.0.1:1/a/v1", "model": "m"}, evaluators={"safety_v1": own})
    assert len({check.lane for check in Grader(config).slow_checks}) == 2


def test_a_metric_that_only_an_evalset_names_changes_version_with_the_judge(tmp_path):
    turn = {"user_content": {"parts": [{"text": "Price?"}]}, "final_response": {"parts": [{"text": "$5"}]}}
    cases = tmp_path / "a.evalset.json"
    cases.write_text(json.dumps({"eval_set_id": "a", "eval_cases": [{"eval_id": "a", "conversation": [turn]}]}))
    (tmp_path / "test_config.json").write_text(json.dumps({"criteria": {"final_response_match_v2": 0.5}}))

    def version(model):
        judge = {"base_url": "http://127.0.0.1:1/v1", "model": model}
        [check] = Grader(Config(default_evaluators=False, judge=judge, evalsets=[str(cases)])).slow_checks
        return check.version

    assert version("a") == version("a") != version("b")


def test_jobs_on_large_records_are_claimed_a_batch_of_bytes_at_a_time(database, server, monkeypatch):
    monkeypatch.setattr(record_rows, "BATCH_BYTES", 150_000)
    pipeline = Judged(database, server)
    for number, name in enumerate("abcde"):
        pipeline.send(plain_turn(name, calls=[("read", {}, "ok " * 33_000)], later=100 * number))
    pipeline.wait()
    assert [len(pipeline.jobs.claim_stale(pipeline.now + 1, 500, pipeline.now)) for _ in range(4)] == [2, 2, 1, 0]
    assert all(result_of(each, "safety_v1").passed for each in pipeline.judge(LEASE_SECONDS))


def test_a_slow_result_leaves_a_large_turns_digest_in_place(database, server):
    pipeline = Judged(database, server)
    pipeline.send(plain_turn("a", calls=[("read", {}, "ok " * 200_000)], session="s"))
    [record] = pipeline.judge(10)
    assert result_of(record, "safety_v1").passed
    assert Invocations(database).abridged.digest(record.invocation.id)
