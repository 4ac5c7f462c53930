import subprocess

import pytest

from tests.support import otlp
from tests.support.programs import program, wait_for
from tests.support.prometheus import DEPLOYED, Prometheus
from tests.support.service import Service
from tests.support.spans import agent, chat, says, tool, user


def test_promtool_accepts_the_deployed_files():
    command = [program("promtool"), "check", "config", "prometheus.yml"]
    done = subprocess.run(command, cwd=DEPLOYED, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def quoting(name, amount):
    spans = [
        agent(1),
        tool(2, 1, "get_price", {"item": "tent"}, {"price": 80}),
        chat(3, 1, [user("How much is the tent?")], says(f"It costs ${amount}.")),
    ]
    return otlp.traces(otlp.in_trace(name, spans))


def test_prometheus_reads_back_a_score_and_the_trace_behind_it(tmp_path):
    with Service(tmp_path / "service") as service, Prometheus(tmp_path / "prometheus", [service.web_port]) as server:
        for name, amount in [("right", 80), ("right again", 80), ("right once more", 80), ("invented", 95)]:
            assert service.post(quoting(name, amount)).status == 200

        series = '{service="support", agent="helper", evaluator="grounding"}'
        server.wait_for(f"tracegrade_score_count{series} == 4")
        outcomes = server.query(f"tracegrade_evaluations_total{series} > 0")
        assert {labels["outcome"]: value for labels, value in outcomes} == {"pass": 3, "fail": 1}
        [(_, mean)] = server.query(f"tracegrade_score_sum{series} / tracegrade_score_count{series}")
        results = [result for invocation in service.invocations() for result in invocation["results"]]
        scores = [result["score"] for result in results if result["evaluator"] == "grounding"]
        assert mean == pytest.approx(sum(scores) / 4)

        found = wait_for(lambda: server.api("query_exemplars", query=f"tracegrade_score_bucket{series}"))
        exemplars = [exemplar for each in found for exemplar in each["exemplars"]]
        traces = {float(each["value"]): each["labels"]["trace_id"] for each in exemplars}
        assert traces[min(scores)] == otlp.trace_id("invented")

        # The rules' selectors match what the service really exports.
        server.wait_for(f"outcome:tracegrade_evaluations:increase15m{series}")
