"""One service with every token and TLS, and one with only a review token."""

import http.client
import json
import socket
import ssl
import threading
import time
from contextlib import closing
from urllib.parse import urlencode

import grpc
import pytest
import trustme
from click.testing import CliRunner
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult

from tests.support.browser import browser_page
from tests.support.judge import Response, ScriptedJudge, failure
from tests.support.otlp import in_trace, traces
from tests.support.service import PROTOBUF, Reply, Service
from tests.support.spans import agent, chat, says, user
from tracegrade.cli import main
from tracegrade.service.access.tokens import new_session

pytestmark = pytest.mark.slow

SEND, OLD_SEND, READ, REVIEW = (f"canary-{kind}-0123456789" for kind in ("send", "old", "read", "review"))
TURN = traces(in_trace("one", [agent(1), chat(2, 1, [user("canary-question")], says("canary-answer"))]))
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
CHECKS = """
import os
from tracegrade_evals import Invocation, Score, as_evaluator

@as_evaluator()
def environment(invocation: Invocation) -> Score:
    "Lists our variables."
    return Score(0, "found " + " ".join(sorted(name for name in os.environ if name.startswith("TRACEGRADE_"))))

@as_evaluator()
def raises(invocation: Invocation) -> Score:
    "Quotes the answer in an exception."
    raise ValueError(invocation.final_response)
"""


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class TlsService(Service):
    def certify(self, authority):
        issued = authority.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(self.folder / "chain.pem")
        issued.private_key_pem.write_to_path(self.folder / "key.pem")
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        self.authority, self.trust = authority, ssl.create_default_context(cafile=self.folder / "ca.pem")

    def ask(self, method, path, headers=None, body=None, port=None):
        connection = http.client.HTTPSConnection("127.0.0.1", port or self.web_port, context=self.trust, timeout=30)
        with closing(connection):
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def get(self, path, headers=None):
        return self.ask("GET", path, headers or bearer(READ))

    def sign_in(self, token, **query):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.ask("POST", f"/sign-in?{urlencode(query)}", form, urlencode({"token": token}))

    def channel(self):
        credentials = grpc.ssl_channel_credentials(self.authority.cert_pem.bytes())
        return grpc.secure_channel(f"127.0.0.1:{self.grpc_port}", credentials)

    def refused(self):
        return self.metric("tracegrade_requests_refused_total", reason="unauthorized")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protected")
    (folder / "checks.py").write_text(CHECKS)
    (folder / "review").write_text(REVIEW + "\n")
    env = {
        "TRACEGRADE_SEND_TOKEN": f"{SEND},{OLD_SEND}",
        "TRACEGRADE_READ_TOKEN": READ,
        "TRACEGRADE_REVIEW_TOKEN_FILE": "review",
        "TRACEGRADE_TLS_KEY": "key.pem",
        "TRACEGRADE_LOG_LEVEL": "debug",
        "JUDGE_KEY": "canary-judge-0123456789",
    }
    with ScriptedJudge([failure(401, f"{env['JUDGE_KEY']} is not a key")]) as judge:
        config = {
            "evaluators": {name: {"type": f"checks.py:{name}"} for name in ("environment", "raises")},
            "judge": {"base_url": judge.base_url, "model": "scripted", "api_key_env": "JUDGE_KEY"},
        }
        started = TlsService(folder, config, args=["--tls-cert=chain.pem"], env=env)
        started.certify(trustme.CA())
        with started:
            headers = {"Content-Type": PROTOBUF, **bearer(SEND)}
            assert started.ask("POST", "/v1/traces", headers, TURN, started.http_port).status == 200
            started.page = f"/invocations/{started.wait_for_invocations()[0]['id']}"
            started.judge = judge
            yield started


def command(*args, **env):
    return CliRunner().invoke(main, list(map(str, args)), env={name: str(value) for name, value in env.items()})


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_real_exporters_need_a_send_token(service, monkeypatch, transport):
    span = TracerProvider().get_tracer("test").start_span("work")
    span.end()
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):  # These would override the exporter's own setting.
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(service.folder / "ca.pem"))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"https://127.0.0.1:{getattr(service, f'{transport}_port')}")
    before, accepted = service.refused(), []
    for token in (SEND, OLD_SEND, READ, REVIEW, None):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"authorization=Bearer%20{token}" if token else "")
        exporter = GrpcExporter() if transport == "grpc" else HttpExporter()
        accepted.append(exporter.export([span]) is SpanExportResult.SUCCESS)
        exporter.shutdown()
    assert accepted == [True, True, False, False, False]
    assert service.refused() == before + 3


def test_a_sender_is_refused_before_its_body_arrives(service):
    headers = {"Content-Type": PROTOBUF, "Content-Length": "1000"}
    assert service.ask("POST", "/v1/logs", headers, port=service.http_port).status == 401
    done = threading.Event()
    with service.channel() as channel, pytest.raises(grpc.RpcError) as caught:
        channel.stream_unary(EXPORT)(iter(lambda: done.wait(30), True), timeout=20)
    done.set()
    assert caught.value.code() is grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize("ending", ["", "/"])
def test_each_route_needs_its_token(service, ending):
    def statuses(method, path, body=None):
        path = path.removesuffix("/") + ending or "/"
        return [service.ask(method, path, bearer(token), body).status for token in ("", SEND, READ, REVIEW)]

    for path in ("/healthz", "/readyz", "/sign-in", "/runbook", "/static/style.css"):
        assert service.ask("GET", path + ending, {"Host": "any.example"}).status == 200
    for path in ("/metrics", "/api/v1/invocations", f"/api/v1{service.page}", "/api/v1/doctor"):
        assert statuses("GET", path) == [401, 401, 200, 200]
    for path in ("/", "/connect", "/regressions", service.page):
        assert statuses("GET", path) == [303, 303, 200, 200]
    for path in ("/failures", "/sessions", "/sessions/absent", "/compare"):
        assert statuses("GET", path)[:2] + statuses("GET", f"/api/v1{path}")[:2] == [303, 303, 401, 401]
    assert statuses("GET", "/api/v1/overview") == [401, 401, 200, 200]
    assert statuses("GET", "/api/v1/agent?service=absent") == [401, 401, 404, 404]
    assert statuses("GET", "/agent?service=absent") == [303, 303, 404, 404]
    assert statuses("PUT", f"/api/v1{service.page}/review", '{"label": "bad"}') == [401, 401, 403, 200]
    assert statuses("DELETE", f"/api/v1{service.page}/review") == [401, 401, 403, 204]
    assert statuses("POST", "/api/v1/regressions/none/accept") == [401, 401, 403, 404]
    assert statuses("POST", service.page) == [401, 401, 403, 400]
    assert statuses("POST", "/api/v1/export", "not JSON") == [401, 401, 400, 400]
    assert statuses("POST", "/api/v1/scores", "not JSON") == [401, 400, 401, 400]


def test_the_cookie_is_guarded_and_leads_only_to_our_pages(service):
    cookie = service.sign_in(READ).headers["Set-Cookie"]
    assert {"HttpOnly", "Secure", "SameSite=Lax", "Max-Age=43200"} <= set(cookie.split("; "))
    assert "canary" not in cookie
    assert "Set-Cookie" not in service.sign_in(SEND).headers
    for elsewhere in ("//a.example", "/\\a.example", "/\t/a.example", "https://a.example", "/a\r\nb: c"):
        assert service.sign_in(READ, next=elsewhere).headers["Location"] == "/"
    # Made here, as another replica would make them.
    for age, status in ((0, 200), (13 * 3600, 303)):
        assert (
            service.get("/", {"Cookie": f"tracegrade_session={new_session(READ, time.time() - age)}"}).status == status
        )


def test_a_visitor_signs_in_reads_reviews_and_signs_out(service):
    with browser_page(ignore_https_errors=True) as page:

        def sign_in(token):
            page.get_by_label("Read or review token").fill(token)
            page.get_by_role("button", name="Sign in").click()

        linked = f"https://127.0.0.1:{service.web_port}{service.page}?from=a%20b&to=c#review"
        page.goto(linked)
        sign_in("canary-wrong")
        assert "not a read or review token" in page.get_by_role("alert").inner_text()
        assert "canary" not in page.content()
        sign_in(READ)
        page.wait_for_url(linked)
        assert page.get_by_label("Good").is_disabled()
        page.get_by_role("link", name="Sign in with the review token").click()
        sign_in(REVIEW)
        page.get_by_label("Good").check()
        page.get_by_role("button", name="Save review").click()
        page.get_by_text("Delete review").wait_for()
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/sign-in*")
        assert page.context.cookies() == []


def test_commands_take_tokens_and_trust_from_the_environment(service, tmp_path):
    (tmp_path / "turn.pb").write_bytes(TURN)
    web, trust = f"https://127.0.0.1:{service.web_port}", {"SSL_CERT_FILE": service.folder / "ca.pem"}
    send = "send", tmp_path / "turn.pb", "--endpoint", f"https://127.0.0.1:{service.http_port}"
    assert "Sent 2 spans" in command(*send, TRACEGRADE_SEND_TOKEN=SEND, **trust).output
    assert "TRACEGRADE_SEND_TOKEN" in command(*send, **trust).output
    assert "SSL_CERT_FILE" in command(*send).output
    assert "the web port" in command(*send[:3], web, **trust).output
    assert command("regressions", "--url", web, TRACEGRADE_REVIEW_TOKEN=REVIEW, **trust).exit_code == 0
    assert "TRACEGRADE_READ_TOKEN" in command("regressions", "--url", web, **trust).output
    assert "SSL_CERT_FILE" in command("regressions", "--url", web).output
    report = command("doctor", "--json", "--url", web, TRACEGRADE_READ_TOKEN=READ, **trust)
    assert report.exit_code == 0
    assert "canary-judge" in str(service.judge.requests[-1].headers)
    assert "canary-judge" not in report.output


def test_a_token_follows_no_redirect():
    with ScriptedJudge([Response(302, headers={"Location": "/elsewhere"})]) as server:
        result = command("doctor", "--url", server.base_url, TRACEGRADE_READ_TOKEN=READ)
    assert "follows no redirect" in result.output
    assert [request.headers["Authorization"] for request in server.requests] == [f"Bearer {READ}"]


def test_evaluators_do_not_inherit_tokens(service):
    results = json.loads(service.get(f"/api/v1{service.page}").body)["results"]
    assert "TRACEGRADE_TLS_KEY" in json.dumps(results)
    assert "_TOKEN" not in json.dumps(results)


def test_a_renewed_certificate_needs_no_restart(service):
    (service.folder / "key.pem").write_text("half written")
    assert service.get("/healthz").status == 200
    service.certify(trustme.CA())
    assert service.get("/healthz").status == 200
    with service.channel() as channel:
        channel.unary_unary(EXPORT)(b"", timeout=20, metadata=[("authorization", f"Bearer {SEND}")])


def test_no_canary_reaches_the_log_or_the_metrics(service):
    faulty = [f"Authorization: Bearer {SEND}\0", f"Authorization Bearer {SEND}", f"Cookie: {READ * 500}"]
    for port in (service.web_port, service.http_port):
        for line in [*faulty, f'Cookie: a,{READ}=1; "', "Transfer-Encoding: chunked\r\n\r\ncanary-question"]:
            plain = socket.create_connection(("127.0.0.1", port), timeout=20)
            with service.trust.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
                connection.sendall(f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\n{line}\r\n\r\n".encode())
                assert b" 40" in connection.recv(20)
    assert "canary" not in service.log
    assert b"canary" not in service.get("/metrics").body
    for path in ("/", service.page, "/api/v1/doctor"):
        assert b"-0123456789" not in service.get(path).body


@pytest.mark.parametrize(
    ("args", "env", "cause"),
    [
        (["--host=0.0.0.0"], {}, "Set TRACEGRADE_SEND_TOKEN and TRACEGRADE_READ_TOKEN,"),
        (["--host=0.0.0.0"], {"TRACEGRADE_READ_TOKEN": READ}, "Set TRACEGRADE_SEND_TOKEN,"),
        (["--host=::", "--role=evaluate"], {}, "Set TRACEGRADE_READ_TOKEN,"),
        (["--host=::", "--role=evaluate"], {"TRACEGRADE_READ_TOKEN": READ}, "both --tls-cert"),
        (["--host=0.0.0.0"], {"TRACEGRADE_ALLOW_ANONYMOUS": "1"}, "both --tls-cert"),
    ],
)
def test_listening_beyond_loopback_needs_tokens_or_the_flag(tmp_path, args, env, cause):
    # The lone key and the absent config each stop whatever passes the check, before any port is bound.
    result = command("serve", *args, "--tls-key=absent", "--config", tmp_path / "absent", **env)
    assert (result.exit_code, cause in result.output) == (2, True), result.output


@pytest.mark.parametrize(
    "store",
    [
        "postgresql://me:canary@127.0.0.1:{port}/db",
        "postgresql://me@127.0.0.1:{port}/db?password=canary",
        "postgresql://me:canary@127.0.0.1:port/db",
        "postgresql:/me:canary@127.0.0.1:{port}/db",
        "mysql://me:canary@127.0.0.1:{port}/db",
    ],
)
def test_the_stores_password_is_in_no_error_or_help(store):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = {"TRACEGRADE_STORE": store.format(port=deaf.getsockname()[1]), "TRACEGRADE_READ_TOKEN": READ}
        failed, helped = command("serve", **env), command("serve", "--help", **env)
    assert (failed.exit_code, helped.exit_code) == (2, 0)
    assert "canary" not in failed.output + helped.output


def test_without_a_read_token_a_foreign_host_is_refused(tmp_path):
    with Service(
        tmp_path, args=["--role=receive", "--allowed-host=grade.example"], env={"TRACEGRADE_REVIEW_TOKEN": REVIEW}
    ) as service:
        for path, status in (("/", 403), ("/metrics", 403), ("/healthz", 200), ("/readyz", 200)):
            assert service.get(path, {"Host": "other.example"}).status == status
            assert service.get(path, {"Host": "grade.example:9464"}).status == 200
        assert service.post(TURN, Host="other.example").status == 200
        assert service.post(TURN, Host="other.example", Origin="http://other.example").status == 401
