import os
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.service.test_lifecycle import assert_told_to_retry, group_members, workers_of
from tests.support import otlp
from tests.support.programs import program, wait_for
from tests.support.service import Service
from tests.support.turns import quote, turn

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and prlimit")]
OWN = {"evaluators": {"own": {"type": "own.py:own"}}}
KILLS_ITS_WORKER = """
import os

def own(invocation):
    if invocation.final_response == "Poison.":
        os.kill(os.getppid(), 9)
    return True
"""


def test_a_full_disk_tells_senders_to_retry_and_grading_and_retention_resume(tmp_path):
    def limit_files_to(size):
        for pid in group_members(service):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    config = {"traces": {"grace_seconds": 0.5, "idle_seconds": 1, "late_seconds": 1}, "retention": {"days": 1e-5}}
    with Service(tmp_path, config) as service:
        assert service.post(otlp.traces(quote("before"))).status == 200
        limit_files_to(8192)
        assert_told_to_retry(service, "store")
        wait_for(lambda: "a worker is waiting for the store" in service.log)
        limit_files_to(resource.RLIM_INFINITY)
        assert service.post(otlp.traces(quote("after"))).status == 200
        wait_for(lambda: service.metric("tracegrade_invocations_deleted_total") == 2, what="retention")
        assert service.metric("tracegrade_invocations_total") == 2
        assert service.metric("tracegrade_worker_restarts_total") == 0


def test_a_trace_that_kills_every_worker_is_set_aside_and_its_batch_is_graded(tmp_path):
    (tmp_path / "own.py").write_text(KILLS_ITS_WORKER)
    with Service(tmp_path, OWN) as service:
        service.post(otlp.traces(quote("a") + turn("poison", answer="Poison.") + quote("b")))
        wait_for(lambda: service.metric("tracegrade_traces_dropped_total", reason="set_aside") == 1, seconds=120)
        service.drain()
        assert {each["trace_id"] for each in service.invocations()} == {otlp.trace_id("a"), otlp.trace_id("b")}
        assert service.metric("tracegrade_worker_restarts_total") == 4


def test_code_that_goes_bad_on_disk_is_named_and_loses_nothing(tmp_path):
    own, good = tmp_path / "own.py", "def own(invocation): return True"
    own.write_text(good)
    with Service(tmp_path, OWN) as service:
        own.write_text("raise SystemExit(1)")
        service.process.send_signal(signal.SIGHUP)
        wait_for(lambda: service.metric("tracegrade_config_reloads_total", outcome="refused") == 1)
        own.write_text("def own(")
        [worker] = workers_of(service)
        os.kill(worker, signal.SIGKILL)
        assert service.post(otlp.traces(quote("a"))).status == 200
        wait_for(lambda: "a worker cannot start" in service.log)
        own.write_text(good)
        assert service.wait_for_invocations()
        assert "Traceback" not in service.log


def test_a_backup_of_a_running_service_restores_scores_and_waiting_work(tmp_path, store_url, request):
    def client(name, *args):
        found = program(name, folders=sorted(Path("/usr/lib/postgresql").glob("*/bin")))
        subprocess.run([found, *args], check=True, timeout=60)

    backup, spans = tmp_path / "backup", quote("unfinished")
    with Service(tmp_path / "old", {"traces": {"grace_seconds": 0.2}}, store_url) as old:
        old.post(otlp.traces(quote("graded") + spans[:-1]))
        graded = old.wait_for_invocations()
        if store_url.startswith("sqlite"):
            restored = f"sqlite:///{backup}"
            with closing(sqlite3.connect(tmp_path / "store.db")) as connection:
                connection.execute("VACUUM INTO ?", [str(backup)])
        else:
            restored = request.getfixturevalue("postgres").new_database()
            client("pg_dump", "--format=custom", f"--file={backup}", store_url)
            client("pg_restore", "--no-owner", "--single-transaction", f"--dbname={restored}", backup)
    with Service(tmp_path / "new", store=restored) as new:
        assert new.invocations() == graded
        new.post(otlp.traces(spans[-1:]))
        [finished] = new.wait_for_invocations(trace_id=otlp.trace_id("unfinished"))
        assert finished["final_response"] == "The fee is $80."
