"""Scores from outside, as a running service takes and shows them."""

import json

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from tests.support import otlp
from tests.support.otlp import trace_id
from tests.support.service import Service, fetch
from tests.support.spans import log
from tests.support.traffic import priced_turn, priced_turns

pytestmark = pytest.mark.slow

SEND, REVIEW = "s" * 32, "r" * 32


def post(service, *items, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    reply = fetch(f"{service.web_url}/api/v1/scores", json.dumps({"scores": items}).encode(), headers)
    return reply.status, json.loads(reply.body)


def thumb(trace, score, **fields):
    return {"trace_id": trace_id(trace), "name": "thumbs", "score": score, **fields}


def event(value):
    attributes = {"gen_ai.evaluation.name": "thumbs", "gen_ai.evaluation.score.value": value}
    return log(1, "gen_ai.evaluation.result", attributes=attributes)


def test_acknowledged_scores_survive_kill_9_and_count_once(tmp_path, store_url):
    with Service(tmp_path, store=store_url) as service:
        service.post(otlp.traces(priced_turns("a", 20, wrong_every=99)))
        service.wait_for_invocations(20)
        thumbs = [thumb(f"{name} {n}", n % 2) for name in "ab" for n in range(19)]
        assert post(service, *thumbs) == (200, {"accepted": 38, "refused": []})
        for name in "ab":
            assert service.post(otlp.logs([event(1)], trace_id(f"{name} 19")), "logs").status == 200
        service.kill()
        service.start()
        service.post(otlp.traces(priced_turns("b", 20, wrong_every=99)))
        service.wait_for_invocations(40, evaluator="thumbs")
        post(service, *thumbs)
        service.drain()
        assert len(service.invocations(evaluator="thumbs", outcome="fail")) == 20
        [trend] = json.loads(service.get("/api/v1/trends?evaluator=thumbs").body)["trends"]
        assert (trend["count"], trend["pass_rate"]) == (40, 0.5)


def test_the_send_token_is_enough_and_each_refusal_is_told_counted_and_shown(tmp_path):
    tokens = {"TRACEGRADE_SEND_TOKEN": SEND, "TRACEGRADE_REVIEW_TOKEN": REVIEW}
    with Service(tmp_path, env=tokens) as service:
        assert [post(service, thumb("lost", 1), token=each)[0] for each in (None, "x", REVIEW)] == [401, 401, 200]
        status, reply = post(service, thumb("a", 7), thumb("a", False, reason="<b>No</b>"), token=SEND)
        assert (status, reply["accepted"], reply["refused"][0]["index"]) == (200, 1, 0)
        assert post(service, thumb("a", 7), token=SEND)[0] == 400
        bearer = f"Bearer {SEND}"
        reply = service.post(otlp.logs([event(7)], trace_id("a")), "logs", Authorization=bearer)
        told = ExportLogsServiceResponse.FromString(reply.body).partial_success
        assert (told.rejected_log_records, "scores.thumbs.range" in told.error_message) == (1, True)

        service.post(otlp.traces(priced_turn("a")), Authorization=bearer)
        [rated] = service.wait_for_invocations(evaluator="thumbs")
        service.drain()
        assert b"&lt;b&gt;No&lt;/b&gt;" in service.get(f"/invocations/{rated['id']}").body
        assert service.metric("tracegrade_evaluations_total", evaluator="thumbs", outcome="fail") == 1
        assert service.metric("tracegrade_outside_scores_total", outcome="refused") == 3
        assert service.metric("tracegrade_outside_scores_unmatched") == 1
        findings = json.loads(service.get("/api/v1/doctor").body)["findings"]
        assert {each["code"] for each in findings} >= {"scores_unmatched", "scores_refused"}
