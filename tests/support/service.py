"""Runs the installed `tracegrade` command as a user would."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections import namedtuple
from pathlib import Path

import grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import wait_for

COMMAND = str(Path(sys.executable).with_name("tracegrade"))
QUICK = {"traces": {"grace_seconds": 0.2, "idle_seconds": 3}, "workers": 1}
PROTOBUF = "application/x-protobuf"
Reply = namedtuple("Reply", "status headers body")
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run(*args, **options):
    return subprocess.run([COMMAND, *map(str, args)], capture_output=True, text=True, timeout=120, **options)


def fetch(url, body=None, headers=None, method=None):
    try:
        with _OPENER.open(urllib.request.Request(url, body, headers or {}, method=method), timeout=30) as reply:
            return Reply(reply.status, reply.headers, reply.read())
    except urllib.error.HTTPError as error:
        with error:
            return Reply(error.code, error.headers, error.read())


class Service:
    """`tracegrade serve` on free loopback ports. `config` is laid over `QUICK`, key by top-level key."""

    def __init__(self, folder, config=None, store=None, args=(), env=None):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.store = store or f"sqlite:///{self.folder / 'store.db'}"
        self.grpc_port = self.http_port = self.web_port = 0
        self._args, self._env = args, {**os.environ, **(env or {})}
        (self.folder / "config.yaml").write_text(json.dumps({**QUICK, **(config or {})}))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start it, on the same ports as before if it ran before."""
        ports = [f"--grpc-port={self.grpc_port}", f"--http-port={self.http_port}", f"--web-port={self.web_port}"]
        command = [COMMAND, "serve", "--config=config.yaml", f"--store={self.store}", *ports, *self._args]
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, env=self._env, start_new_session=True
            )
        try:
            wait_for(self._listening, what="the service to listen")
            wait_for(lambda: self.get("/readyz").status == 200, what="/readyz")
        except BaseException:
            self.kill()
            raise

    def _listening(self):
        assert self.process.poll() is None, self.log
        ports = re.findall(r"(?:gRPC|HTTP|Web) +\S+:(\d+)\n", self.log)
        if len(ports) == 3:
            self.grpc_port, self.http_port, self.web_port = map(int, ports)
        elif "is evaluating" in self.log and ports:
            self.web_port = int(ports[0])
            return True
        return len(ports) == 3

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def otlp_url(self):
        return f"http://127.0.0.1:{self.http_port}"

    @property
    def web_url(self):
        return f"http://127.0.0.1:{self.web_port}"

    def get(self, path, headers=None):
        return fetch(self.web_url + path, headers=headers)

    def post(self, body, signal="traces", content_type=PROTOBUF, **headers):
        headers = {"Content-Type": content_type, **{key.replace("_", "-"): value for key, value in headers.items()}}
        return fetch(f"{self.otlp_url}/v1/{signal}", body, headers)

    def samples(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        return [
            s for family in families for s in family.samples if s.name == name and labels.items() <= s.labels.items()
        ]

    def metric(self, name, **labels):
        return sum(sample.value for sample in self.samples(name, **labels))

    def invocations(self, **query):
        reply = self.get(f"/api/v1/invocations?{urllib.parse.urlencode({'limit': 500, **query})}")
        assert reply.status == 200, reply.body
        return json.loads(reply.body)["invocations"]

    def wait_for_invocations(self, count=1, **query):
        """Return the matching invocations once there are that many."""
        return wait_for(lambda: len(found := self.invocations(**query)) >= count and found, what=f"{count} invocations")

    def drain(self):
        wait_for(lambda: self.metric("tracegrade_backlog") == 0, what="an empty backlog")


def export_over_grpc(service, body, compression=None, metadata=()):
    with grpc.insecure_channel(f"127.0.0.1:{service.grpc_port}", compression=compression) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        return export(body, timeout=30, metadata=metadata)
