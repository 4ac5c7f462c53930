"""Regressions and evaluation events, as a running service shows them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from tests.support import otlp
from tests.support.programs import wait_for
from tests.support.service import Service, fetch, run
from tests.support.traffic import priced_turn, priced_turns

pytestmark = pytest.mark.slow

BAD = '2.0 "[red]"'


def test_a_regression_is_served_printed_kept_over_a_restart_and_accepted(tmp_path):
    def api(path):
        return json.loads(service.get(f"/api/v1/{path}").body)

    def send(count, wrong_every, version):
        service.post(otlp.traces(priced_turns(version, count, wrong_every=wrong_every, version=version)))
        service.drain()

    with Service(tmp_path) as service:
        send(25, 25, "0.9")
        assert 0 < service.metric("tracegrade_baseline_warmup_ratio", evaluator="grounding") < 1
        assert "Still learning" in run("regressions", "--url", service.web_url).stdout
        send(400, 25, "1.0")
        assert [each.value for each in service.samples("tracegrade_regression", evaluator="grounding")] == [0]
        send(150, 2, BAD)
        service.kill()
        service.start()

        [found] = api("regressions")["regressions"]
        assert (found["evaluator"], found["active"]) == ("grounding", True)
        assert (found["suspects"][0]["attribute"], found["suspects"][0]["value"]) == ("version", BAD)
        assert service.invocations(trace_id=found["examples"][0], outcome="fail")
        assert service.metric("tracegrade_regression_info", id=found["id"], suspect=f"version={BAD}") == 1
        assert f"version={BAD}" in run("regressions", "--url", service.web_url).stdout
        trends = api("trends?evaluator=grounding&release=1.0")["trends"]
        assert sum(each["count"] * each["pass_rate"] for each in trends) == pytest.approx(384)

        accept = f"{service.web_url}/api/v1/regressions/{found['id']}/accept"
        assert fetch(accept, b"", {"Origin": "http://127.0.0.1:1"}).status == 403
        assert fetch(accept, b"", {"Sec-Fetch-Site": "same-site"}).status == 403
        assert "Accepted" in run("regressions", "--url", service.web_url, "--accept", found["id"]).stdout
        assert service.metric("tracegrade_regression") == 0
        assert api("regressions?active=true") == {"regressions": []}
        assert api(f"regressions/{found['id']}")["ending"] == "accepted"
        assert "is active" in run("regressions", "--url", service.web_url, "--undo-accept", found["id"]).stdout
        [restored] = api("regressions?active=true")["regressions"]
        assert (restored["id"], restored["before"]) == (found["id"], found["before"])
        missing = run("regressions", "--url", service.web_url, "--accept", "nope")
        assert (missing.returncode, "no such regression" in missing.stderr) == (2, True)


@pytest.fixture
def backend():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_each_result_is_emitted_once_on_its_span_even_if_it_is_sent_back(tmp_path, backend):
    def events():
        requests = [ExportLogsServiceRequest.FromString(body) for _, _, body in backend.requests]
        return [r for q in requests for logs in q.resource_logs for scope in logs.scope_logs for r in scope.log_records]

    config = {
        "default_evaluators": False,
        "evaluators": {"grounding": {}},
        "emit": {"endpoint": f"http://127.0.0.1:{backend.server_port}"},
    }
    with Service(tmp_path, config, env={"OTEL_EXPORTER_OTLP_HEADERS": "x-key=abc"}) as service:
        service.post(otlp.traces(priced_turn("bad", wrong=True)))
        [event] = wait_for(events, what="an event")
        [invocation] = service.invocations()
        attributes = {pair.key: pair.value for pair in event.attributes}
        assert (event.event_name, (event.trace_id + event.span_id).hex()) == (
            "gen_ai.evaluation.result",
            invocation["id"],
        )
        assert attributes["gen_ai.evaluation.name"].string_value == "grounding"
        assert attributes["gen_ai.evaluation.score.label"].string_value == "fail"
        assert attributes["gen_ai.evaluation.score.value"].double_value == invocation["results"][0]["score"]
        assert "95" in attributes["gen_ai.evaluation.explanation"].string_value
        path, headers, body = backend.requests[0]
        assert (path, headers["x-key"]) == ("/v1/logs", "abc")

        assert service.post(body, "logs").status == 200
        service.post(otlp.traces(priced_turn("bad", wrong=True) + priced_turn("good")))
        wait_for(lambda: len(events()) > 1, what="the next trace's event")
        service.drain()
        assert [each.trace_id.hex() for each in events()] == [otlp.trace_id("bad"), otlp.trace_id("good")]


def test_events_also_go_over_grpc(tmp_path):
    with Service(tmp_path / "backend") as backend:
        emit = {"endpoint": f"http://127.0.0.1:{backend.grpc_port}", "protocol": "grpc", "outcomes": "fail"}
        with Service(tmp_path / "grader", {"emit": emit}) as service:
            service.post(otlp.traces(priced_turn("bad", wrong=True)))
            assert wait_for(lambda: backend.metric("tracegrade_log_records_received_total"), what="an event") == 1
