import contextlib
import io
import json
import os
import re
import signal
import socket
import subprocess
from collections import Counter

import pytest
from rich.console import Console
from rich.live import Live

from tests.support.programs import wait_for
from tests.support.service import COMMAND, fetch, run
from tracegrade.cli.demo.conversations import REGRESSED
from tracegrade.cli.demo.launch import port_or_any
from tracegrade.cli.demo.poller import CounterValues, FailedResult, ScorePoller
from tracegrade.cli.demo.view import LiveView

pytestmark = pytest.mark.slow

ANY_PORTS = ["--grpc-port=0", "--http-port=0", "--web-port=0"]


@contextlib.contextmanager
def demo_process(folder, *args):
    """Yield the process and its log. Its temporary files go in `folder / "tmp"`."""
    (folder / "tmp").mkdir()
    log = folder / "log"
    env = {**os.environ, "TMPDIR": str(folder / "tmp")}
    with log.open("wb") as output:
        command = [COMMAND, "demo", *ANY_PORTS, *args]
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env, start_new_session=True)
    try:
        yield process, log
    finally:
        process.kill()
        process.wait()


def test_the_bad_release_lowers_two_pass_rates_whatever_the_users_exporter_settings(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        url = f"http://127.0.0.1:{elsewhere.getsockname()[1]}"
        settings = {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": url,
            "OTEL_SDK_DISABLED": "true",
            "OTEL_TRACES_SAMPLER": "always_off",
            "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "5",
            "http_proxy": url,
            "no_proxy": "",
            "NO_PROXY": "",
        }
        done = run("demo", "--seconds=1", *ANY_PORTS, env={**os.environ, **settings}, cwd=tmp_path)
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()

    assert done.returncode == 0, done.stderr
    rows = re.findall(r"(\w+) +([\d.]+)% of ([\d,]+), mean \S+ +([\d.]+)% of", done.stdout)
    rates = {name: (float(before), float(after)) for name, before, _, after in rows}
    for name in ("grounding", "verify_first"):
        assert rates[name][0] >= 94
        assert rates[name][1] < 75
    assert rates["thumbs"][0] - rates["thumbs"][1] > 15
    for name in ("tool_loops", "data_leak"):
        assert min(rates[name]) >= 95
    counts = {name: int(scored.replace(",", "")) for name, _, scored, _ in rows}
    assert counts["data_leak"] >= 500
    assert 100 <= counts["verify_first"] < counts["data_leak"]
    assert re.search(r"B is worse than A: (?=.*grounding)(?=.*verify_first)", done.stdout)
    assert "issue_refund" in done.stdout
    assert "A new kind of request" not in done.stdout
    assert done.stdout.count(f"goes with version {REGRESSED.version}") >= 2
    assert done.stdout.rstrip().endswith(f"The likeliest cause is version {REGRESSED.version}.")
    assert max(len(line) for line in done.stdout.splitlines() if " graded; " in line) <= 80
    assert "\x1b" not in done.stdout
    assert not list(tmp_path.iterdir())


def test_the_service_can_be_kept_running_to_look_around(tmp_path):
    with demo_process(tmp_path, "--seconds=1", "--keep-running") as (process, log):
        link = wait_for(lambda: re.search(r"Failures +(\S+)\n", log.read_text()))[1]
        assert b"appears in no tool result" in fetch(link).body
        in_api = link.replace("/invocations", "/api/v1/invocations")
        latest = json.loads(fetch(f"{in_api}&version=1.5.0").body)["invocations"][0]
        assert all(latest[key] for key in ("session_id", "model", "instructions", "user_text", "tool_calls"))
        assert latest["usage"]["input_tokens"] > 0
        process.terminate()
        assert process.wait(30) == 0


def test_ctrl_c_stops_it_and_leaves_nothing_behind(tmp_path):
    with demo_process(tmp_path) as (process, log):
        wait_for(lambda: " graded; " in log.read_text())
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 0
    assert "Traceback" not in log.read_text()
    assert not list((tmp_path / "tmp").iterdir())


def test_a_busy_default_port_gives_way_to_any_free_one():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert port_or_any(port) == 0
    assert port_or_any(port) == port


def test_the_live_view_draws_the_fall_and_shows_reasons_as_text():
    poller = ScorePoller(target=None)
    for passed, failed in [(0, 0), (200, 0), (250, 150)]:
        outcomes = Counter({("grounding", "pass"): passed, ("grounding", "fail"): failed})
        poller.history.append(CounterValues(passed + failed, outcomes))
    poller.failures = [FailedResult("grounding", "[red]$95[/red] is invented", "ab" * 16)]
    console = Console(file=io.StringIO(), width=80)
    with Live(console=console, auto_refresh=False) as live:
        LiveView(live, readings_expected=3).show(REGRESSED, poller)
    assert re.search(r"grounding +25% +█+▃+", console.file.getvalue())
    assert "[red]$95[/red] is invented" in console.file.getvalue()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--endpoint={url}"], "go together"),
        (["--endpoint={url}", "--url={url}", "--web-port=0"], "the demo's own service"),
        (["--endpoint={url}", "--url={url}"], "nothing is listening"),
    ],
)
def test_a_running_service_must_be_named_in_full_and_be_there(args, cause):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        done = run("demo", *(arg.format(url=f"http://127.0.0.1:{silent.getsockname()[1]}") for arg in args))
    assert done.returncode == 2
    assert cause in done.stderr
