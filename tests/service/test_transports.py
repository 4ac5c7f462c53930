"""The real service, through real ports and real exporters."""

import base64
import gzip
import json

import grpc
import pytest
from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc._log_exporter import OTLPLogExporter as GrpcLogs
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcSpans
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter as HttpLogs
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpSpans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.support import otlp
from tests.support.programs import wait_for
from tests.support.service import Service, export_over_grpc, fetch
from tests.support.spans import agent, chat, says, user
from tests.support.turns import quote
from tracegrade.store.compression import zstd


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


def exporters(service, protocol, compression):
    if protocol == "grpc":
        options = {"endpoint": f"http://127.0.0.1:{service.grpc_port}", "compression": grpc.Compression[compression]}
        return GrpcSpans(**options), GrpcLogs(**options)
    options = {"compression": Compression[compression]}
    return HttpSpans(f"{service.otlp_url}/v1/traces", **options), HttpLogs(f"{service.otlp_url}/v1/logs", **options)


@pytest.mark.parametrize("compression", ["NoCompression", "Gzip", "Deflate"])
@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_the_python_sdk_sends_spans_and_content_in_logs(service, protocol, compression):
    name = f"{protocol}-{compression}"
    resource = Resource({"service.name": name, "service.version": "1.4.0", "deployment.environment.name": "staging"})
    spans, logs = exporters(service, protocol, compression)
    tracing, logging = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    tracing.add_span_processor(BatchSpanProcessor(spans))
    logging.add_log_record_processor(BatchLogRecordProcessor(logs))
    start = tracing.get_tracer("test").start_as_current_span
    with (
        start("invoke_agent", attributes={"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"}),
        start("chat", attributes={"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 12}),
    ):
        logging.get_logger("test").emit(
            event_name="gen_ai.client.inference.operation.details",
            attributes={"gen_ai.input.messages": [user("Hi")], "gen_ai.output.messages": [says("Hello.")]},
        )
    tracing.shutdown()
    logging.shutdown()

    labels = {"service": name, "environment": "staging", "agent": "helper", "evaluator": "data_leak"}
    wait_for(lambda: service.metric("tracegrade_evaluations_total", **labels, outcome="pass") == 1)
    [got] = service.invocations(service=name)
    assert (got["user_text"], got["final_response"], got["version"]) == ("Hi", "Hello.", "1.4.0")
    assert got["usage"].items() >= {"model_calls": 1, "input_tokens": 12, "output_tokens": None}.items()


def test_chunked_json_with_a_charset_and_hex_ids_is_accepted_with_the_same_ids(service):
    request = json_format.MessageToDict(otlp.traces_message(quote("json")), use_integers_for_enums=True)
    for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span |= {key: base64.b64decode(value).hex() for key, value in span.items() if key.endswith("Id")}
    body = json.dumps(request).encode()
    reply = service.post(iter([body[:100], body[100:]]), content_type="application/json; charset=utf-8")
    assert (reply.status, reply.headers.get_content_type(), json.loads(reply.body)) == (200, "application/json", {})
    [got] = service.wait_for_invocations(trace_id=otlp.trace_id("json"))
    assert got["id"] == otlp.trace_id("json") + "0000000000000001"


def test_zstd_is_accepted(service):
    assert service.post(zstd.compress(otlp.traces(quote("zstd"))), Content_Encoding="zstd").status == 200
    assert service.wait_for_invocations(trace_id=otlp.trace_id("zstd"))


def test_143_spans_of_120_kb_in_one_grpc_request_are_accepted(service):
    calls = [chat(n, 1, [user("word " * 24_000)], says("Fine."), tokens=(1, 1)) for n in range(2, 144)]
    export_over_grpc(service, otlp.traces(otlp.in_trace("large", [*calls, agent(1, until=200)])))
    assert service.wait_for_invocations(trace_id=otlp.trace_id("large"))[0]["usage"]["model_calls"] == 142


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_one_bad_span_gets_a_partial_success_and_the_rest_is_kept(service, protocol):
    message = otlp.traces_message(quote(f"partly-{protocol}"))
    message.resource_spans[0].scope_spans[0].spans.add(trace_id=b"short", span_id=b"12345678")
    body = message.SerializeToString()
    answer = export_over_grpc(service, body) if protocol == "grpc" else service.post(body).body
    partial = ExportTraceServiceResponse.FromString(answer).partial_success
    assert (partial.rejected_spans, "trace id" in partial.error_message) == (1, True)
    assert service.wait_for_invocations(trace_id=otlp.trace_id(f"partly-{protocol}"))


def test_an_empty_request_is_a_plain_success(service):
    assert service.post(b"")[::2] == (200, b"")
    assert export_over_grpc(service, b"") == b""


def test_a_malformed_request_is_refused_with_its_cause_and_counted(service):
    before = service.metric("tracegrade_requests_refused_total", reason="malformed")
    reply = service.post(b"\xff\xff")
    assert (reply.status, "not an OTLP traces request" in Status.FromString(reply.body).message) == (400, True)
    reply = service.post(b"{", "logs", "application/json")
    assert (reply.status, "not valid JSON" in json.loads(reply.body)["message"]) == (400, True)
    with pytest.raises(grpc.RpcError) as refusal:
        export_over_grpc(service, b"\xff\xff")
    assert refusal.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert "not an OTLP traces request" in refusal.value.details()
    assert service.metric("tracegrade_requests_refused_total", reason="malformed") == before + 3


def test_over_64_mib_after_decompression_is_refused(service):
    body = bytes((64 << 20) + 1)
    assert service.post(gzip.compress(body, 1), Content_Encoding="gzip").status == 413
    with pytest.raises(grpc.RpcError) as refusal:
        export_over_grpc(service, body, grpc.Compression.Gzip)
    assert refusal.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_wrong_type_path_or_method_is_told_what_the_port_takes(service):
    assert service.post(b"x", content_type="text/plain").status == 415
    assert service.post(b"", "metrics").status == 404
    reply = fetch(f"{service.otlp_url}/v1/traces")
    assert (reply.status, b"POST /v1/traces" in reply.body) == (405, True)
