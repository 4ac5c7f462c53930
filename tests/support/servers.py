"""Runs a server of the Prometheus family, which all share a flag for their address and a route for readiness."""

import subprocess
import urllib.error
from contextlib import contextmanager

from tests.support.programs import wait_for
from tests.support.service import fetch


@contextmanager
def serving(program, port, flags, folder):
    """Yield the server's URL once it is ready. Its output goes to `log` in the folder."""
    url = f"http://127.0.0.1:{port}"
    with (folder / "log").open("wb") as log:
        command = [program, f"--web.listen-address=127.0.0.1:{port}", *flags]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def is_ready():
        assert process.poll() is None, (folder / "log").read_text()
        try:
            return fetch(f"{url}/-/ready").status == 200
        except urllib.error.URLError:
            return False

    try:
        wait_for(is_ready, what=f"{program} to be ready")
        yield url
    finally:
        process.kill()
        process.wait()
