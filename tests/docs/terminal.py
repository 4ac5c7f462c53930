"""A reader's terminal, in a folder that looks like a checkout.

Commands run as the manual has them, but for their addresses: each default port becomes a free one, in the commands and
in the files of `deploy/` alike, and nothing listens beyond loopback. Waits are shortened too.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.error
from pathlib import Path

from tests.docs.blocks import ROOT
from tests.support.programs import free_port, wait_for
from tests.support.service import Service, fetch

_STAYS_UP = re.compile(r"tracegrade serve|make run|prometheus|alertmanager|.* --keep-running")
_WEBHOOK_PORT = 5001


class Started(Service):
    """A service that a command of the manual starts."""

    def __init__(self, ports):
        self.grpc_port, self.http_port, self.web_port = ports[4317], ports[4318], ports[9464]


class Job:
    """A command that keeps running."""

    def __init__(self, command, folder, env):
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            options = {"cwd": folder, "env": env, "stdin": subprocess.DEVNULL, "start_new_session": True}
            self._process = subprocess.Popen(["bash", "-c", command], stdout=log, stderr=log, **options)

    def wait_for(self, words):
        """Return its output, once that holds these words."""

        def said():
            assert self._process.poll() is None, self._log.read_text()
            return words in (output := self._log.read_text()) and output

        return wait_for(said, what=repr(words))

    def stop(self):
        """Press Ctrl-C, and return the exit code."""
        os.killpg(self._process.pid, signal.SIGINT)
        return self._process.wait(60)

    def kill(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


class Terminal:
    def __init__(self, folder, service=None):
        """With no `service`, `self.service` is whichever one the commands start."""
        self.folder, self.jobs = folder, []
        self.ports = {port: free_port() for port in (4317, 4318, 9464, 9090, 9093, _WEBHOOK_PORT)}
        if service:
            self.ports |= {4317: service.grpc_port, 4318: service.http_port, 9464: service.web_port}
        self.service = service or Started(self.ports)
        self.substitutions = {"0.0.0.0": "127.0.0.1"}
        """Words of the manual, and what is typed in their place."""
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "BROKEN_"))} | {
            "PATH": os.pathsep.join([str(folder / ".venv/bin"), os.environ["PATH"]]),
            "TRACEGRADE_GRPC_PORT": str(self.ports[4317]),
            "TRACEGRADE_HTTP_PORT": str(self.ports[4318]),
            "TRACEGRADE_WEB_PORT": str(self.ports[9464]),
            "TRACEGRADE_URL": self.service.web_url,
            "TRACEGRADE_ENDPOINT": self.service.otlp_url,
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.service.otlp_url,
            "TRACEGRADE__TRACES__GRACE_SECONDS": "0.5",
            "TRACEGRADE__WORKERS": "1",
            # These would have `make` install, or pass on flags that were meant for the tests.
            "EXTRAS": "",
            "ARGS": "",
        }
        self._copy_checkout()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for job in self.jobs:
            job.kill()

    def _copy_checkout(self):
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        for name in ("Makefile", "pyproject.toml", "constraints.txt"):
            self.write(name, (ROOT / name).read_text())
        for file in (*ROOT.glob("deploy/prometheus/*"), *ROOT.glob("deploy/alertmanager/*")):
            quick = re.sub(r"(scrape_interval|evaluation_interval|group_wait): \w+", r"\1: 1s", file.read_text())
            self.write(file.relative_to(ROOT), self.localised(quick))
        for name in ("python", "pytest", "tracegrade"):
            self.install(name, Path(sys.executable).with_name(name))
        self.write(".venv/installed", "")

    def install(self, name, program):
        self.write(f".venv/bin/{name}", f'#!/bin/sh\nexec "{program}" "$@"\n').chmod(0o755)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def localised(self, text):
        text = re.sub(r"(?<=:)\d{4}\b", lambda port: str(self.ports.get(int(port[0]), port[0])), text)
        for words, replacement in self.substitutions.items():
            text = text.replace(words, replacement)
        return text

    def run(self, block, then=lambda: None):
        """Run each command, and `then` after it. Returns what each printed, or its `Job` if it keeps running.

        A command must exit 0, unless its comment says that it exits otherwise.
        """
        results = []
        for command in filter(None, self.localised(block).replace("\\\n", " ").splitlines()):
            if _STAYS_UP.match(command):
                self.jobs.append(Job(command, self.folder, self.env))
                results.append(self.jobs[-1])
            else:
                results.append(self._finish(command))
                then()
        return results

    def _finish(self, command):
        variables = self.folder / ".variables"
        script = f"set -o pipefail\n{command}\ncode=$?\nenv -0 > '{variables}'\nexit $code"
        options = {"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL, "timeout": 120}
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, **options)
        expected = re.search(r"#.* exits (\d)", command)
        assert done.returncode == (int(expected[1]) if expected else 0), f"{command}\n{done.stdout}{done.stderr}"
        self.env = dict(each.split("=", 1) for each in variables.read_text().split("\0") if each)
        return done.stdout

    def read(self, url):
        """Return the body at an address of the manual, or None while nothing answers there."""
        try:
            reply = fetch(self.localised(url))
        except (urllib.error.URLError, ConnectionError):
            return None
        return reply.body if reply.status == 200 else None
