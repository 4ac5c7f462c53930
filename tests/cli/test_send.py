import gzip
import socket
import threading
import time
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support import otlp
from tests.support.service import Service, run
from tests.support.spans import TRACE_ID, chat, log, lookup_turn
from tests.support.trace_files import json_lines
from tests.support.turns import turn
from tracegrade.cli.sending.batches import batched
from tracegrade.cli.sending.sender import Endpoint, Sender, UndeliveredError
from tracegrade.ingest.files.notes import Notes
from tracegrade.ingest.files.payload import Payload
from tracegrade.ingest.otlp.chunks import Signal

BODY = otlp.traces(lookup_turn())
PAYLOAD = Payload(Signal.TRACES, BODY, "")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("send")) as running:
        yield running


@contextmanager
def scripted(*replies):
    """Answer with each (status, Retry-After) in turn, and then with 200."""
    script, received = iter(replies), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.headers, gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))))
            status, retry_after = next(script, (200, ""))
            self.send_response(status)
            self.send_header("Retry-After", retry_after)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


def deliver(url):
    waits = []
    sender = Sender(Endpoint(url, {}), Notes(print), waits.append)
    sender.send(next(batched([PAYLOAD])))
    return sender.accepted.total(), waits


def test_spans_and_logs_reach_the_service(service, tmp_path):
    (tmp_path / "logs.pb").write_bytes(otlp.logs([log(1, "gen_ai.user.message", {"content": "Hi"}), log(1, "other")]))
    (tmp_path / "spans.jsonl").write_text(json_lines([chat(1)]))
    done = run("send", tmp_path, "--endpoint", service.otlp_url + "/v1/traces")
    assert (done.returncode, done.stdout) == (0, f"Sent 1 span and 2 log records to {service.otlp_url}.\n")
    assert service.wait_for_invocations(trace_id=TRACE_ID)[0]["user_text"] == "Hi"


def test_a_partial_success_is_reported(service):
    lines = json_lines(turn("a")).replace(otlp.trace_id("a"), "00", 1)
    done = run("send", "-", "--endpoint", service.otlp_url, input=lines)
    assert (done.returncode, done.stdout[:11]) == (1, "Sent 1 span")
    assert "rejected 1 of 2: 1 span had a trace id" in done.stderr


@pytest.mark.parametrize(("port", "advice"), [("web_port", "the web port"), ("grpc_port", "the gRPC port")])
def test_the_wrong_port_is_named(service, port, advice):
    done = run("send", "-", "--endpoint", f"127.0.0.1:{getattr(service, port)}", input="")
    assert (done.returncode, advice in done.stderr) == (2, True), done.stderr


def test_a_port_where_nothing_listens_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = run("send", "-", "--endpoint", f"127.0.0.1:{unused.getsockname()[1]}", input="")
    assert (done.returncode, "nothing is listening" in done.stderr) == (2, True)


def test_spans_arrive_byte_for_byte_with_the_headers(tmp_path):
    (tmp_path / "a.pb").write_bytes(BODY)
    with scripted() as (url, received):
        run("send", tmp_path, "--endpoint", url, "--header", "Authorization=Basic YQ==")
    headers, body = received[-1]
    assert headers["Authorization"] == "Basic YQ=="
    sent = otlp.traces_message(lookup_turn()).resource_spans[0].scope_spans[0].spans
    assert [body.count(span.SerializeToString()) for span in sent] == [1] * 4


def test_batches_are_bounded_and_lose_nothing():
    batches = list(batched([PAYLOAD] * 10, 3000))
    assert max(len(batch.encode()) for batch in batches) <= 3000
    assert sum(len(batch.items) for batch in batches) == 40


def test_retries_wait_as_long_as_they_are_told():
    with scripted((502, ""), (503, "7"), (429, formatdate(time.time() + 60, usegmt=True))) as (url, _):
        assert deliver(url) == (4, [0.5, 7, pytest.approx(55, abs=5)])


def test_a_batch_that_is_too_large_is_halved():
    with scripted((413, "")) as (url, received):
        assert (deliver(url), len(received)) == ((4, []), 3)


@pytest.mark.parametrize(("reply", "attempts"), [((500, ""), 1), ((503, "3600"), 1), ((503, "50"), 3)])
def test_retries_end(reply, attempts):
    with scripted(*[reply] * 9) as (url, received), pytest.raises(UndeliveredError, match=f"HTTP {reply[0]}"):
        deliver(url)
    assert len(received) == attempts
