import contextlib
import json
import select
import socket
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import sqlalchemy as sa
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.support import otlp
from tests.support.programs import wait_for
from tests.support.service import Service, export_over_grpc
from tests.support.spans import agent, chat, says, span, tool, user
from tests.support.turns import quote, turn
from tracegrade.store.compression import unpack
from tracegrade.store.migrate import open_store
from tracegrade.store.schema import chunks

pytestmark = pytest.mark.slow

LIMIT = 16 << 20
CARD = "4539148803436467"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    limits = {"request_bytes": LIMIT, "trace_spans": 20, "backlog_traces": 30}
    config = {"limits": limits, "mask": ["card"], "traces": {"grace_seconds": 0.2, "idle_seconds": 0.5}}
    with Service(tmp_path_factory.mktemp("limits"), config) as running:
        yield running


def invocation_in(service, name):
    return service.wait_for_invocations(trace_id=otlp.trace_id(name))[0]


def test_a_masked_value_is_never_stored_and_a_repeat_adds_nothing(service):
    body = otlp.traces(turn("card", f"Charge {CARD}"))
    assert service.post(body).status == service.post(body).status == 200
    assert invocation_in(service, "card")["user_text"].startswith("Charge [card_")
    with contextlib.closing(open_store(service.store)) as database, database.reading() as connection:
        query = sa.select(chunks.c.body).where(chunks.c.trace_id == bytes.fromhex(otlp.trace_id("card")))
        (stored,) = connection.execute(query).scalars()
    assert CARD.encode() not in unpack(stored)


def test_spans_past_the_limit_are_rejected_and_counted(service):
    service.post(otlp.traces(quote("long")))
    reply = service.post(otlp.traces(otlp.in_trace("long", [span(n, 1) for n in range(10, 27)]) + quote("beside")))
    told = ExportTraceServiceResponse.FromString(reply.body).partial_success
    assert (told.rejected_spans, "limits.trace_spans" in told.error_message) == (17, True)
    assert service.metric("tracegrade_items_rejected_total", reason="trace_too_large") == 17
    assert not invocation_in(service, "beside")["partial"]


def test_an_endless_value_is_cut_and_counted(service):
    spans = [agent(1), tool(2, 1, "read", {}, "x" * (9 << 20)), chat(3, 1, [user("Fee?")], says("It is $95."))]
    reply = service.post(otlp.traces(otlp.in_trace("wide", spans)))
    assert "too long" in ExportTraceServiceResponse.FromString(reply.body).partial_success.error_message
    assert service.metric("tracegrade_values_cut_total") == 1
    assert invocation_in(service, "wide")["partial"]
    assert service.invocations(trace_id=otlp.trace_id("wide"), evaluator="grounding", outcome="skipped")


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
def test_an_oversized_grpc_request_is_counted(service, compression):
    before = service.metric("tracegrade_requests_refused_total", reason="too_large")
    with pytest.raises(grpc.RpcError) as refusal:
        export_over_grpc(service, bytes(LIMIT + 1), compression)
    assert refusal.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
    wait_for(lambda: service.metric("tracegrade_requests_refused_total", reason="too_large") == before + 1)


def test_parent_cycles_still_give_their_invocations(service):
    for name, parent in (("ring", 2), ("own parent", 1)):
        service.post(otlp.traces(otlp.in_trace(name, [agent(1, parent), chat(2, 1, [user("Hi")], says("Hello."))])))
    assert [invocation_in(service, name)["final_response"] for name in ("ring", "own parent")] == ["Hello."] * 2


def test_stalled_clients_hold_bounded_memory_and_make_way(service):
    head = b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
    with contextlib.ExitStack() as stack:

        def stall(sent):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", service.http_port), timeout=30))
            client.sendall(sent)
            return client

        nearly_all = head + b"Content-Length: %d\r\n\r\n" % LIMIT + bytes(LIMIT - 1)
        for _ in range(50):
            stall(head)
        stalled = [stall(nearly_all) for _ in range(8)]
        assert service.post(otlp.traces(quote("among the stalled"))).status == 200
        time.sleep(3.1)
        assert stall(nearly_all).recv(12).endswith(b"503")
        assert select.select(stalled, [], [], 10)[0][0].recv(12).endswith(b"503")


def test_under_overload_senders_retry_and_all_that_was_acknowledged_is_graded_once(service):
    def deliver(number):
        body = otlp.traces([each for n in range(15) for each in quote((number, n), service_name="flood")])
        for refusals in range(600):
            if (reply := service.post(body)).status == 200:
                return refusals
            assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
            time.sleep(0.1)
        pytest.fail("never accepted")

    with ThreadPoolExecutor(2) as senders:
        assert sum(senders.map(deliver, range(6))) > 0
    service.drain()
    assert len(service.invocations(service="flood")) == 90
    wait_for(lambda: service.metric("tracegrade_invocations_total", service="flood") == 90)


def spoilt(name, odd):
    """A failing turn in OTLP/JSON, with `odd` as every value that a sender chooses."""
    inner = {"ODD": "ODD", "nan": float("nan"), "infinite": float("inf"), "huge": 10**400}
    labels = dict.fromkeys(("service_name", "service_version", "deployment_environment_name"), "ODD")
    more = dict.fromkeys(("ODD", "user.id", "gen_ai.conversation.id", "gen_ai.response.model", "error.type"), "ODD")
    spans = [
        agent(1, name="ODD", attributes=more),
        tool(2, 1, "ODD", inner, inner, call_id="ODD", attributes=more, failed=True, status_message="ODD"),
        chat(3, 1, [user("ODD")], says('It is $95, "ODD".'), tokens=("ODD", "ODD"), attributes=more, scope="ODD"),
    ]
    text = json.dumps(MessageToDict(otlp.traces_message(otlp.in_trace(name, spans, **labels))))
    if odd == "NaN":
        return text.replace('{"stringValue": "ODD"}', '{"doubleValue": NaN}').encode()
    # Inside JSON held in an attribute, the escape is itself escaped.
    return text.replace('\\"ODD', f'\\"a\\{odd}').replace("ODD", f"a{odd}").encode()


def test_nul_lone_surrogates_and_nan_reach_every_reader(tmp_path, store_url):
    with Service(tmp_path, {"regressions": {"attributes": ["user.id"]}}, store=store_url) as service:
        for odd in ("\\u0000", "\\ud800", "NaN"):
            reply = service.post(spoilt(odd, odd), content_type="application/json")
            assert (reply.status, reply.body) == (200, b"{}")
        found = service.wait_for_invocations(3)
        service.drain()
        wait_for(lambda: service.metric("tracegrade_invocations_total") == 3)
        paths = ["/", "/invocations", "/regressions"]
        paths += [f"/api/v1/{name}" for name in ("overview", "trends", "regressions", "baselines", "doctor")]
        for each in found:
            query = urllib.parse.urlencode({key: each[key] or "" for key in ("service", "agent")})
            paths += [f"{root}/invocations{end}" for root in ("", "/api/v1") for end in (f"/{each['id']}", f"?{query}")]
        for path in paths:
            reply = service.get(path)
            assert reply.status == 200, (path, reply.body)
            if path.startswith("/api"):
                json.loads(reply.body.decode(), parse_constant=pytest.fail)
        assert len(json.loads(service.get("/api/v1/baselines").body)["baselines"]) >= 3
        assert service.metric("tracegrade_traces_dropped_total") == 0
        assert service.metric("tracegrade_worker_restarts_total") == 0
        assert "Traceback" not in service.log
