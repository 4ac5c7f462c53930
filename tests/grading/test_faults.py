import contextvars
import json
import time
from pathlib import Path

import pytest

from tests.support import otlp
from tests.support.service import Service, run
from tests.support.turns import turn
from tracegrade.config import Config
from tracegrade.grading.grader import Grader
from tracegrade.grading.time_limits import LostTimeBudget
from tracegrade.heartbeat import on_heartbeat
from tracegrade.store.database import StoreUnavailableError
from tracegrade_evals import DataLeak, Invocation, ToolLoops

pytestmark = pytest.mark.slow

CONFIG = {"evaluators": {"faulty": {"type": f"{Path(__file__).with_name('faulty.py')}:Faulty", "timeout_seconds": 1}}}
EXPECTED = {
    "raise": ("error", "raised", "ValueError: broken ?"),
    "quit": ("error", "raised", "SystemExit: 3"),
    "exit": ("error", "crashed", "its process ended with exit code 3"),
    "spin": ("error", "timed_out", "it did not finish within 1 s"),
    "nan": ("error", "raised", "ValueError: faulty returned the score nan; scores run from 0 to 1"),
    "object": ("error", "raised", "TypeError: a result holds a object, which is not JSON"),
    "behave": ("pass", None, None),
}
REQUEST = otlp.traces([span for n, text in enumerate(EXPECTED) for span in turn(text, text, later=n)])


def assert_only_the_faulty_evaluator_suffered(invocations):
    results = {i["user_text"]: {r["evaluator"]: r for r in i["results"]} for i in invocations}
    assert {
        t: (r["faulty"]["outcome"], r["faulty"]["code"], r["faulty"]["reason"]) for t, r in results.items()
    } == EXPECTED
    assert {each["data_leak"]["outcome"] for each in results.values()} == {"pass"}


def test_in_the_service_a_users_evaluator_that_raises_hangs_or_exits_harms_nothing_else(tmp_path):
    with Service(tmp_path, CONFIG) as service:
        service.post(REQUEST)
        assert_only_the_faulty_evaluator_suffered(service.wait_for_invocations(len(EXPECTED)))
        assert service.metric("tracegrade_worker_restarts_total") == 0


def test_the_same_holds_for_score_whose_output_stays_json(tmp_path):
    (tmp_path / "config.yaml").write_text(json.dumps(CONFIG))
    (tmp_path / "traces.pb").write_bytes(REQUEST)
    done = run("score", "--json", "--config=config.yaml", "traces.pb", cwd=tmp_path)
    assert done.returncode == 0
    assert_only_the_faulty_evaluator_suffered(map(json.loads, done.stdout.splitlines()))


def test_a_wait_that_is_interrupted_leaves_no_reply_for_the_next_invocation():
    def store_is_down():
        raise StoreUnavailableError

    config = Config.model_validate({"evaluators": {"faulty": {**CONFIG["evaluators"]["faulty"], "timeout_seconds": 9}}})
    with Grader(config).running() as grader:
        assert grader.grade(Invocation(user_text="behave")).results[-1].passed
        in_a_worker = contextvars.copy_context()
        in_a_worker.run(on_heartbeat, store_is_down)
        with pytest.raises(StoreUnavailableError):
            in_a_worker.run(grader.grade, Invocation(user_text="dawdle"))
        assert grader.grade(Invocation(user_text="behave")).results[-1].passed


def test_a_built_in_evaluator_that_hangs_or_raises_is_an_error_too(monkeypatch):
    monkeypatch.setattr(ToolLoops, "evaluate", lambda *_: time.sleep(60))
    monkeypatch.setattr(DataLeak, "evaluate", lambda *_: 1 / 0)
    config = Config.model_validate({"evaluators": {"tool_loops": {"timeout_seconds": 0.1}}})
    with Grader(config).running() as grader:
        grades = grader.grade(Invocation(user_text="Hi", final_response="Hello."))
    errors = {result.evaluator: result.code for result in grades.results if result.outcome == "error"}
    assert errors == {"tool_loops": "timed_out", "data_leak": "raised"}


def test_an_evaluator_that_always_hangs_gets_about_a_tenth_of_the_time():
    now = wasted = 0.0
    budget = LostTimeBudget(5, lambda: now)
    while now < 10_000:
        if budget.spent:
            now += 0.1
        else:
            now, wasted = now + 5, wasted + 5
            budget.charge(5)
    assert 1000 <= wasted <= 1030
