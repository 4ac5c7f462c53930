"""The README's commands, in order, as a newcomer would type them."""

import json

import pytest

from tests.docs.blocks import runs
from tests.docs.terminal import Terminal
from tests.support.browser import browser_page
from tests.support.programs import program, wait_for

pytestmark = pytest.mark.slow

# The demo takes its ports from flags alone.
ANY_PORTS = "--grpc-port=0 --http-port=0 --web-port=0"


@pytest.fixture
def terminal(tmp_path):
    with Terminal(tmp_path) as opened:
        yield opened


@runs("README.md", commands="make demo")
def test_the_quick_start(terminal, commands):
    terminal.substitutions["make demo"] = f"make demo ARGS='--seconds=1 {ANY_PORTS}'"
    demo, service = terminal.run(commands)
    assert "The likeliest cause is version 1.5.0." in demo
    service.wait_for("tracegrade is listening")
    assert wait_for(lambda: terminal.read("http://127.0.0.1:9464/readyz")) == b"ok\n"


@runs(
    "README.md",
    demo="--keep-running",
    serve="touch tracegrade.yaml",
    connect="tracegrade doctor",
    policy="tool_policy",
    prometheus="prometheus --config",
    releases="--refunds",
    export="tracegrade export",
    gate="tracegrade gate",
    production="--host",
)
def test_the_eight_steps(
    terminal, postgres, demo, serve, connect, policy, prometheus, releases, export, gate, production
):
    program("prometheus")
    look_around(terminal, demo)
    [service] = terminal.run(serve)[1:]
    service.wait_for("tracegrade is listening")

    _, report = terminal.run(connect, then=terminal.service.drain)
    for words in ("adk", "2 invocations", "data_leak: 2 scored", "No problems found"):
        assert words in report
    assert (report.count(" scored"), "skipped" in report, "Missing" in report) == (10, False, False)

    terminal.write("tracegrade.yaml", policy)
    wait_for(lambda: terminal.service.metric("tracegrade_config_reloads_total", outcome="applied"), what="a reload")

    terminal.run(prometheus)
    *_, regressions, failures, comparison = terminal.run(releases, then=terminal.service.drain)
    for words in ("grounding pass rate fell", "verify_first pass rate fell", "goes with version 1.1.0-broken"):
        assert words in regressions
    assert ("verify_first" in failures, "grounding" in failures, "B is worse than A" in comparison) == (True,) * 3
    alert = wait_for(lambda: regression_alert(terminal), what="the alert")
    assert alert["summary"].endswith("Top suspect: version=1.1.0-broken")

    review(alert)
    assert "1 case added to refunds.evalset.json" in terminal.run(export)[0]
    healthy, broken = terminal.run(gate)
    assert ("Ship: 1 of 1" in healthy, "missing: verify_user" in broken) == (True, True)

    assert service.stop() == 0
    go_to_production(terminal, production, postgres.new_database())


def look_around(terminal, commands):
    terminal.substitutions["--keep-running"] = f"--keep-running --seconds=1 {ANY_PORTS}"
    [demo] = terminal.run(commands)
    overview = demo.wait_for("Store ").partition("Overview")[2].split()[0]
    page = terminal.read(overview)
    for name in (b"grounding", b"thumbs", b"verify_first"):
        assert name + b" pass rate fell" in page
    assert demo.stop() == 0


def regression_alert(terminal):
    reply = terminal.read("http://127.0.0.1:9090/api/v1/alerts")
    for alert in json.loads(reply)["data"]["alerts"] if reply else ():
        named = (alert["labels"]["alertname"], alert["state"]) == ("TracegradeRegression", "firing")
        if named and alert["labels"]["evaluator"] == "grounding" and "Top suspect" in alert["annotations"]["summary"]:
            return alert["annotations"]
    return None


def review(alert):
    with browser_page() as page:
        page.goto(alert["runbook_url"])
        assert page.inner_text(":target") == "TracegradeRegression"
        page.goto(alert["evidence_url"])
        page.get_by_role("link", name="Please refund it").first.click()
        page.fill("#answer", page.input_value("#answer").replace("$95.00", "$42.50"))
        page.locator(".spare [id^=name-]").first.fill("verify_user")
        page.locator(".spare [id^=args-]").first.fill('{"customer_id": "C-2041"}')
        page.locator("[id^=position-]").first.fill("3")
        with page.expect_navigation():
            page.get_by_role("button", name="Save review").click()


def go_to_production(terminal, commands, database):
    terminal.substitutions["postgresql://tracegrade@db/tracegrade"] = database
    _, service = terminal.run(commands)
    assert database in service.wait_for("Give your agent")
    token = {"Authorization": f"Bearer {terminal.env['TRACEGRADE_READ_TOKEN']}"}
    assert [terminal.service.get("/metrics", headers).status for headers in ({}, token)] == [401, 200]
    assert service.stop() == 0


@runs("examples/adk_agent/README.md", serve="make run", converse="BROKEN_RELEASE", gate="tracegrade gate")
def test_the_examples_own_page(terminal, serve, converse, gate):
    terminal.run(serve)[0].wait_for("tracegrade is listening")
    healthy, broken = terminal.run(converse, then=terminal.service.drain)
    assert ("$42.50" in healthy, "$95.00" in broken) == (True, True)
    [failed] = terminal.service.invocations(service="refunds", outcome="fail")
    assert {each["evaluator"] for each in failed["results"] if each["outcome"] == "fail"} == {
        "verify_first",
        "grounding",
    }
    gated, tested = terminal.run(gate)
    assert ("Ship: 3 of 3" in gated, "2 passed" in tested) == (True, True)
