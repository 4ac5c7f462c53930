import json
import os
import signal

import pytest

from tests.support import otlp
from tests.support.programs import wait_for
from tests.support.service import QUICK, Service
from tests.support.traffic import priced_turn
from tracegrade.errors import InputError
from tracegrade.grading.plan import load_config

pytestmark = pytest.mark.slow


def test_a_changed_config_is_taken_up_and_a_bad_one_leaves_the_old(tmp_path):
    def evaluators_on(name):
        service.post(otlp.traces(priced_turn(name)))
        [invocation] = service.wait_for_invocations(trace_id=otlp.trace_id(name))
        return {result["evaluator"]: result["outcome"] for result in invocation["results"]}

    def reloads(outcome, count):
        wait_for(lambda: service.metric("tracegrade_config_reloads_total", outcome=outcome) == count, what=outcome)
        return service.metric("tracegrade_config_last_reload_successful")

    config, own = tmp_path / "config.yaml", tmp_path / "own.py"
    own.write_text("def mine(invocation): return True")
    good = json.dumps({**QUICK, "default_evaluators": False, "evaluators": {"mine": {"type": "own.py:mine"}}})
    with Service(tmp_path) as service:
        config.write_text("evaluators: {groundng: {}}")
        assert reloads("refused", 1) == 0
        assert "did you mean grounding" in service.log
        assert "grounding" in evaluators_on("before")
        config.write_text(good)
        assert reloads("applied", 1) == 1
        assert evaluators_on("after") == {"mine": "pass"}
        own.write_text("def mine(invocation): return False")
        os.killpg(service.process.pid, signal.SIGHUP)  # The workers get it too, as they do from `killall`.
        assert reloads("applied", 2) == 1
        assert evaluators_on("edited") == {"mine": "fail"}
        assert service.metric("tracegrade_worker_restarts_total") == 0


def test_variables_win_over_the_file_and_a_wrong_one_is_named(tmp_path, monkeypatch):
    path = tmp_path / "config.yaml"
    path.write_text("retention: {days: 3, failed_days: 9}\nevaluators: {Mine: {type: grounding}, refusal: true}")
    monkeypatch.setenv("TRACEGRADE__RETENTION__DAYS", "30")
    assert load_config(None).retention.days == 30
    monkeypatch.setenv("TRACEGRADE__EVALUATORS__MINE__IGNORE", "[name]")
    monkeypatch.setenv("TRACEGRADE__EVALUATORS__REFUSAL__SAMPLE_RATE", "0.5")
    config = load_config(path)
    assert (config.retention.days, config.retention.failed_days) == (30, 9)
    assert (config.evaluators["Mine"].ignore, config.evaluators["refusal"].sample_rate) == (["name"], 0.5)
    monkeypatch.setenv("TRACEGRADE__RETENTON__DAYS", "1")
    with pytest.raises(InputError, match=r"TRACEGRADE__RETENTON__DAYS.*did you mean retention"):
        load_config(path)


def test_a_receiver_and_an_evaluator_set_up_by_variables_share_the_work(tmp_path, postgres):
    store = postgres.new_database()
    with Service(tmp_path / "in", store=store, env={"TRACEGRADE_ROLE": "receive"}) as receiver:
        receiver.post(otlp.traces(priced_turn("a")))
        wait_for(lambda: receiver.metric("tracegrade_backlog_lag_seconds") > 0.6, what="the trace to wait")
        with Service(tmp_path / "out", store=store, args=["--role=evaluate"]) as evaluator:
            receiver.wait_for_invocations()
            wait_for(lambda: evaluator.metric("tracegrade_invocations_total") == 1, what="the count")
            assert (receiver.metric("tracegrade_invocations_total"), "OTLP" in evaluator.log) == (0, False)
