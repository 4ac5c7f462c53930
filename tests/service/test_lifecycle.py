import os
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo

from tests.support import otlp
from tests.support.programs import wait_for
from tests.support.service import Service, export_over_grpc, run
from tests.support.turns import quote

pytestmark = pytest.mark.slow

ANY_PORTS = ["--grpc-port=0", "--http-port=0", "--web-port=0"]


def group_members(service):
    """Return the live processes of the service's group, with their command lines."""
    members = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, _, group = (folder / "stat").read_text().rpartition(")")[2].split()[:3]
            if int(group) == service.process.pid and state != "Z":
                members[int(folder.name)] = (folder / "cmdline").read_text()
        except OSError:
            continue
    return members


def workers_of(service):
    others = {pid for pid, command in group_members(service).items() if "resource_tracker" not in command}
    return others - {service.process.pid}


def test_it_tells_how_to_connect_and_sigterm_stops_it_cleanly(tmp_path):
    with Service(tmp_path) as service:
        assert f"OTEL_EXPORTER_OTLP_ENDPOINT={service.otlp_url}\n" in service.log
        assert service.get("/healthz").status == 200
        service.process.terminate()
        assert service.process.wait(30) == 0
        wait_for(lambda: not group_members(service))
        assert "Traceback" not in service.log


def test_what_was_acknowledged_survives_kill_9(tmp_path, store_url):
    with Service(tmp_path, {"traces": {"grace_seconds": 1}}, store_url) as service:
        assert service.post(otlp.traces([span for number in range(20) for span in quote(number)])).status == 200
        service.process.kill()
        service.process.wait()
        wait_for(lambda: not group_members(service), what="the workers to end with their parent")
        service.start()
        assert len(service.wait_for_invocations(20)) == 20


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="needs /proc")
def test_a_worker_that_dies_is_replaced(tmp_path):
    with Service(tmp_path) as service:
        [worker] = workers_of(service)
        os.kill(worker, signal.SIGKILL)
        service.post(otlp.traces(quote("a")))
        assert service.wait_for_invocations()
        assert service.metric("tracegrade_worker_restarts_total") == 1


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="needs /proc")
@pytest.mark.parametrize(("role", "workers", "expected"), [("all", 1, 1), ("all", 6, 6), ("receive", 2, 0)])
def test_it_runs_as_many_workers_as_it_is_told_whatever_the_cores(tmp_path, role, workers, expected):
    with Service(tmp_path, {"workers": workers}, args=[f"--role={role}"]) as service:
        assert len(workers_of(service)) == expected


def assert_told_to_retry(service, cause):
    reply = service.post(otlp.traces(quote("refused")))
    assert (reply.status, reply.headers["Retry-After"], cause.encode() in reply.body) == (503, "1", True)
    with pytest.raises(grpc.RpcError) as refusal:
        export_over_grpc(service, otlp.traces(quote("refused")))
    assert refusal.value.code() is grpc.StatusCode.UNAVAILABLE
    delay = dict(refusal.value.trailing_metadata())["google.rpc.retryinfo-bin"]
    assert RetryInfo.FromString(delay).retry_delay.seconds == 1
    assert service.get("/readyz").status == 503


def test_a_full_backlog_tells_senders_to_retry(tmp_path):
    with Service(tmp_path, {"traces": {"grace_seconds": 600}, "limits": {"backlog_traces": 2}}) as service:
        assert service.post(otlp.traces(quote("a") + quote("b"))).status == 200
        wait_for(lambda: service.metric("tracegrade_backlog", stage="assemble") == 2)
        assert_told_to_retry(service, "backlog")


def test_a_failing_store_tells_senders_to_retry_and_recovers_by_itself(tmp_path):
    with Service(tmp_path) as service, closing(sqlite3.connect(tmp_path / "store.db", timeout=30)) as other:
        other.execute("ALTER TABLE parts RENAME TO hidden")
        assert_told_to_retry(service, "store")
        assert service.metric("tracegrade_spans_received_total") == 0
        other.execute("ALTER TABLE hidden RENAME TO parts")
        # With no traffic, as a load balancer sends none to a replica that is not ready.
        wait_for(lambda: service.get("/readyz").status == 200)
        assert service.post(otlp.traces(quote("a"))).status == 200
        assert service.wait_for_invocations()


def test_a_second_service_on_the_same_file_is_refused(tmp_path):
    with Service(tmp_path) as service:
        second = run("serve", f"--store={service.store}", *ANY_PORTS)
    assert (second.returncode, "another tracegrade service" in second.stderr) == (2, True)


@pytest.mark.parametrize("flag", ["--grpc-port", "--web-port"])
def test_a_port_in_use_is_named(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", *ANY_PORTS, f"{flag}={taken.getsockname()[1]}", cwd=tmp_path)
    assert (done.returncode, f"already in use; choose another with {flag}" in done.stderr) == (2, True)
