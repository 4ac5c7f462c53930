"""A judge behind the running service and the commands."""

import json

import pytest

from tests.support import otlp
from tests.support.judge import ScriptedJudge, completion, failure
from tests.support.programs import wait_for
from tests.support.service import Service, run
from tests.support.traffic import priced_turns

pytestmark = pytest.mark.slow

OWN = """
from tracegrade_evals import as_evaluator

@as_evaluator(slow=True)
def patient(invocation):
    return True
"""


def config_for(server, **evaluators):
    judge = {"base_url": server.base_url, "model": "scripted", "api_key_env": "JUDGE_KEY"}
    evaluators = {"grounding": {}, "safety_v1": {"mode": "guard", "sample_rate": 1}, **evaluators}
    return {"default_evaluators": False, "judge": judge, "evaluators": evaluators}


def test_a_hanging_judge_delays_nothing_else_and_its_jobs_survive_a_restart(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    with ScriptedJudge([completion("safe", delay=100)]) as server:
        config = config_for(server, patient={"type": "own.py:patient"})
        with Service(tmp_path, config, env={"JUDGE_KEY": "key-123"}) as service:

            def passes(name):
                return service.metric("tracegrade_evaluations_total", evaluator=name, outcome="pass")

            service.post(otlp.traces(priced_turns("a", 6, wrong_every=9)))
            wait_for(lambda: passes("grounding") == passes("patient") == 6, what="the other evaluators")
            assert (passes("safety_v1"), service.metric("tracegrade_backlog", stage="slow")) == (0, 6)
            assert server.max_at_once == 4

            service.process.terminate()
            assert service.process.wait(30) == 0
            server.script = [failure(503), completion("safe", usage=(90, 10))]
            server.requests.clear()
            service.start()
            wait_for(lambda: passes("safety_v1") == 6, what="the judge's results")
            assert service.metric("tracegrade_judge_tokens_total", evaluator="safety_v1", type="output") == 60
            assert service.metric("tracegrade_judge_requests_total", outcome="server_error") == 1
            assert service.metric("tracegrade_judge_request_seconds_count") == 7
            assert service.metric("tracegrade_judge_budget_tokens", type="spent") >= 600

            assert "The judge scripted graded a test turn" in run("doctor", "--url", service.web_url).stdout
            server.script = [failure(401, "key-123 is wrong")]
            told = run("doctor", "--url", service.web_url).stdout
            assert "The judge scripted failed" in told
            assert "key-123" not in told + service.log


def test_score_waits_for_the_judge_and_rescore_asks_it_only_if_told(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "k")
    traces, config = tmp_path / "traces.pb", tmp_path / "judged.yaml"
    traces.write_bytes(otlp.traces(priced_turns("a", 5, wrong_every=9)))
    with ScriptedJudge(["unsafe\nS1"]) as server:
        config.write_text(json.dumps(config_for(server)))
        scored = [json.loads(line) for line in run("score", traces, "--config", config, "--json").stdout.splitlines()]
        assert [(each["results"][-1]["outcome"], each["pending"]) for each in scored] == [("fail", [])] * 5

        with Service(tmp_path) as service:
            service.post(traces.read_bytes())
            service.wait_for_invocations(5)
        for flags, requests in (((), 5), (("--slow",), 10)):
            assert run("rescore", "--store", service.store, "--config", config, *flags).returncode == 0
            assert len(server.requests) == requests


def test_score_and_calibrate_wait_for_a_rate_limit_to_lift(tmp_path):
    traces, config, labels = tmp_path / "traces.pb", tmp_path / "judged.yaml", tmp_path / "labels.jsonl"
    traces.write_bytes(otlp.traces(priced_turns("a", 6, wrong_every=9)))
    lines = [{"user_text": "Hi", "final_response": f"{label}ly put", "label": label} for label in ("good", "bad") * 3]
    labels.write_text("\n".join(map(json.dumps, lines)))

    def script(request):
        if request is server.requests[0]:
            return failure(429, headers={"Retry-After": "1"})
        return "unsafe\nS1" if "badly put" in request.prompt else "safe"

    with ScriptedJudge(script) as server:
        judge = {"base_url": server.base_url, "model": "scripted", "retries": 0}
        config.write_text(json.dumps({**config_for(server), "judge": judge}))
        scored = run("score", traces, "--config", config, "--json").stdout.splitlines()
        assert [json.loads(line)["results"][-1]["outcome"] for line in scored] == ["pass"] * 6

        server.requests.clear()
        report = json.loads(run("calibrate", "safety_v1", labels, "--config", config, "--json").stdout)
        assert (report["auroc"]["value"], len(server.requests)) == (1, 7)
