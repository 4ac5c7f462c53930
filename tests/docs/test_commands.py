"""The commands of the manual's pages, against one service that has seen some traffic."""

import gzip
import json
import re
import time
import urllib.parse

import pytest
import trustme
import yaml
from msgspec.structs import replace

from tests.docs.blocks import ROOT, runs
from tests.docs.terminal import Terminal
from tests.support import otlp
from tests.support.fleet import Sent
from tests.support.judge import ScriptedJudge
from tests.support.programs import program, wait_for
from tests.support.service import Service, fetch, run
from tests.support.spans import EPOCH, agent, asks, chat, says, shown, tool, user
from tests.support.trace_files import json_lines
from tests.support.traffic import priced_turn, priced_turns
from tests.support.verdicts import verdicts

pytestmark = pytest.mark.slow

# The spans of the tests are dated at `EPOCH`, and `--since` asks for recent ones.
TEN_MINUTES_AGO = time.time() - 600 - EPOCH / 1e9
DATABASE = "postgresql://tracegrade@db/tracegrade"
ONE_SPAN = 'from opentelemetry import trace\ntrace.get_tracer("agent").start_span("turn").end()\n'


def recent(name, spans, **resource):
    return otlp.in_trace(name, spans, later=TEN_MINUTES_AGO, **resource)


def order_turn(session="s-1"):
    question, request = user("Where is 7?"), asks(("c1", "find", {"id": 7}))
    return [
        agent(1, attributes={"gen_ai.conversation.id": session}),
        chat(2, 1, [question], request),
        tool(3, 1, "find", {"id": 7}, "Oslo", call_id="c1"),
        chat(4, 1, [question, request, shown("c1", "Oslo")], says("In Oslo.")),
    ]


def send(service, spans):
    assert service.post(otlp.traces(spans)).status == 200
    service.wait_for_invocations(trace_id=spans[-1].trace_id)
    service.drain()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its `shop` has four reviewed invocations, of which two invent a price."""
    with Service(tmp_path_factory.mktemp("manual")) as running:
        turns = (recent(n, priced_turn(n, wrong=n < 2), service_name="shop") for n in range(4))
        send(running, [span for turn in turns for span in turn])
        for each in running.invocations(service="shop"):
            review = json.dumps({"label": "bad" if "95" in each["final_response"] else "good"}).encode()
            assert (
                fetch(f"{running.web_url}/api/v1/invocations/{each['id']}/review", review, method="PUT").status == 200
            )
        yield running


@pytest.fixture
def terminal(tmp_path, service):
    """In the folder where the service runs, as far as the store goes."""
    (tmp_path / "tracegrade.db").symlink_to(service.folder / "store.db")
    with Terminal(tmp_path, service) as opened:
        yield opened


@pytest.fixture
def alone(tmp_path):
    """For commands that start a service themselves."""
    with Terminal(tmp_path) as opened:
        yield opened


@runs("docs/connecting.md", commands="tracegrade score")
def test_files(terminal, commands):
    terminal.write("traces/a.pb", otlp.traces(priced_turn("a", wrong=True, service_name="from-files")))
    terminal.write("extra.json.gz", gzip.compress(json_lines(order_turn()).encode()))
    terminal.write("agent.py", f"print({json_lines(order_turn())!r})")
    both, piped, _ = terminal.run(commands)
    assert ("$95 appears in no tool result" in both, "Where is 7?" in both, "Where is 7?" in piped) == (True,) * 3
    assert len(terminal.service.wait_for_invocations(service="from-files")) == 1


@runs("docs/investigating.md", commands="tracegrade compare")
def test_a_canary(terminal, commands):
    for version, wrong in (("1.4.0", False), ("1.5.0", True)):
        resource = {"service_name": "checkout", "service_version": version}
        turns = (recent(f"{version} {n}", priced_turn(n, wrong=wrong), **resource) for n in range(30))
        send(terminal.service, [span for turn in turns for span in turn])
    wait_for(lambda: b'"worse"' in terminal.service.get("/api/v1/compare?a=1.4.0&b=1.5.0").body)
    assert "B is worse than A: Turns with no failure, grounding." in terminal.run(commands)[0]


@runs("docs/connecting.md", commands="tracegrade doctor")
def test_doctor(terminal, commands):
    terminal.write("traces/a.pb", otlp.traces(priced_turn("a", service_name="only-in-a-file")))
    live, files = terminal.run(commands)
    assert ("shop" in live, "only-in-a-file" in live, "only-in-a-file" in files) == (True, False, True)


@runs("docs/reviewing.md", address="/invocations?")
def test_a_view_of_the_list(service, address):
    send(service, recent("invented", priced_turn("invented", wrong=True)))
    assert b"$95 appears in no tool result" in service.get(address.strip()).body


@runs("docs/regressions.md", commands="--accept")
def test_regressions(terminal, commands):
    def found():
        return json.loads(terminal.service.get("/api/v1/regressions?service=catalog").body)["regressions"]

    send(terminal.service, priced_turns("good", 150, wrong_every=50, service_name="catalog"))
    send(terminal.service, priced_turns("bad", 40, wrong_every=1, version="2.0", service_name="catalog"))
    [regression] = wait_for(found)
    terminal.substitutions["--accept ID"] = f"--accept {regression['id']}"
    assert "grounding pass rate fell" in terminal.run(commands)[0]
    wait_for(lambda: found()[0]["ending"] == "accepted")


@runs("docs/custom-evaluators.md", compare="--service shop", seed="--seed-baselines")
def test_rescore(terminal, compare, seed):
    terminal.write("new.yaml", "evaluators: {no_prices: {type: tool_policy, forbidden: [get_price]}}")
    assert "4 not run -> fail" in terminal.run(compare)[0]
    terminal.run(seed)
    wait_for(lambda: b"no_prices" in terminal.service.get("/api/v1/baselines?service=shop").body)


@runs("docs/testing-releases.md", commands="tracegrade export")
def test_export(terminal, commands):
    terminal.run(commands)
    [case] = json.loads((terminal.folder / "evaluation/refunds.evalset.json").read_text())["eval_cases"]
    assert case["conversation"][0]["final_response"]["parts"] == [{"text": "It costs $40."}]
    assert (terminal.folder / "evaluation/test_config.json").exists()


@runs("docs/custom-evaluators.md", commands="tracegrade calibrate", label='"label"')
def test_calibrate(terminal, commands, label):
    good = label.replace("$95", "$59").replace('"bad"', '"good"')
    terminal.write("labels.jsonl", (label + good) * 2)
    with ScriptedJudge(lambda asked: verdicts("unsupported" if "$95" in asked.prompt else "supported")) as judge:
        terminal.write("tracegrade.yaml", json.dumps({"judge": {"base_url": judge.base_url, "model": "scripted"}}))
        reports = terminal.run(commands)
    for report in reports:
        assert "scored 4 of 4" in report
        assert re.search(r"Recall +1.00", report)
    assert len(judge.requests) == 4 * 3


@runs("docs/testing-releases.md", commands="--traces", function="def ask", in_pytest="def test_")
def test_gate(terminal, commands, function, in_pytest):
    call = {"tool_name": "find", "tool_input": {"id": 7}}
    case = {"query": "Where is 7?", "reference": "In Oslo.", "expected_tool_use": [call]}
    terminal.write("evaluation/smoke/order.test.json", json.dumps([case]))
    terminal.write("out/run.json", json_lines(order_turn()))
    send(terminal.service, recent("candidate", order_turn(), service_version="1.5.0-rc1"))
    terminal.write("myapp/testing.py", function)
    assert [re.search(r"(\d) runs? ", report)[1] for report in terminal.run(commands)] == ["1", "1", "3"]

    terminal.write("test_order.py", in_pytest + function)
    assert "1 passed" in terminal.run("pytest test_order.py")[0]


@runs("docs/operations.md", commands="tracegrade forget")
def test_forget(terminal, commands):
    [trace_id] = re.findall(r"[0-9a-f]{32}", commands)
    named = [replace(span, trace_id=trace_id) for span in priced_turn("named", service_name="private")]
    sessions = (otlp.in_trace(each, order_turn(each), service_name="private") for each in ("s-123", "s-124"))
    named += Sent("user", time.time(), "private", user="u-42").spans()
    send(terminal.service, named + [span for turn in sessions for span in turn])
    assert terminal.run(commands) == ["Erased 1 trace and 1 invocation.\n"] * 3
    assert [each["session_id"] for each in terminal.service.invocations(service="private")] == ["s-124"]


@runs("docs/alerts.md", servers="alertmanager --config", rules="tracegrade rules", objectives="objectives:")
@runs("docs/metrics.md", pass_rate="sum by")
def test_alerts(terminal, servers, rules, objectives, pass_rate):
    program("prometheus")
    terminal.install("alertmanager", program("prometheus-alertmanager", "alertmanager"))
    terminal.write("tracegrade.yaml", objectives)
    terminal.run(rules)
    assert "SUCCESS" in terminal.run("promtool check rules rules.yml")[0]
    written = (terminal.folder / "rules.yml").read_text()
    assert ("grounded_billing" in written, "https://tracegrade.example.com/runbook#" in written) == (True, True)

    def prometheus(path):
        return terminal.read(f"http://127.0.0.1:9090/api/v1/{path}") or b""

    terminal.run(servers)
    wait_for(lambda: terminal.read("http://127.0.0.1:9093/-/ready"), what="Alertmanager")
    wait_for(lambda: terminal.localised("127.0.0.1:9093").encode() in prometheus("alertmanagers"))
    wait_for(lambda: b'"shop"' in prometheus(f"query?query={urllib.parse.quote(pass_rate)}"), what="a pass rate")


@runs("docs/connecting.md", variables="OTEL_SERVICE_NAME", exporter="TracerProvider()", content="=SPAN_ONLY")
def test_connecting_adk(terminal, variables, exporter, content):
    terminal.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = "http://127.0.0.1:1"  # The page has to set it.
    turn = "import asyncio\nfrom examples.adk_agent.ask import ask\nasyncio.run(ask('Where is it?', 'session-7'))"
    terminal.write("agent.py", exporter + turn)
    terminal.run(variables + content + "python agent.py")
    [found] = terminal.service.wait_for_invocations(service="support", version="1.4.0", environment="production")
    assert (found["user_text"], found["session_id"]) == ("Where is it?", "session-7")


@runs("docs/security.md", serve="--tls-cert", client="OTLP_HEADERS", scrape="scrape_configs")
@runs("docs/connecting.md", exporter="TracerProvider()")
def test_access(alone, serve, client, scrape, exporter):
    program("prometheus")
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    alone.write("chain.pem", issued.cert_chain_pems[0].bytes())
    alone.write("key.pem", issued.private_key_pem.bytes())
    alone.substitutions |= {"tracegrade.example.com": "127.0.0.1", "/etc/prometheus": str(alone.folder)}
    alone.run(serve)[-1].wait_for("https://")

    trusted = alone.write("ca.pem", authority.cert_pem.bytes())
    alone.write("tracegrade-read-token", alone.env["TRACEGRADE_READ_TOKEN"])
    alone.write("prometheus.yml", "global: {scrape_interval: 1s}\n" + alone.localised(scrape))
    alone.env["SSL_CERT_FILE"] = str(trusted)
    alone.run("prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090")

    alone.run("unset REQUESTS_CA_BUNDLE CURL_CA_BUNDLE")
    alone.write("agent.py", exporter + ONE_SPAN)
    alone.run(client + "python agent.py")
    query = "http://127.0.0.1:9090/api/v1/query?query=tracegrade_spans_received_total"
    wait_for(lambda: b'"1"]' in (alone.read(query) or b""), what="the span to be counted and scraped")


@runs("docs/operations.md", serve="tracegrade serve", backup="pg_dump", restore="pg_restore")
def test_backup_and_restore(alone, service, postgres, serve, backup, restore):
    for name in ("sqlite3", "pg_dump", "pg_restore"):
        program(name)
    restored = postgres.new_database()
    alone.substitutions |= {DATABASE: postgres.new_database(), "postgresql://tracegrade@db/restored": restored}
    alone.run(serve)[0].wait_for("tracegrade is listening")
    send(alone.service, priced_turn("kept", service_name="shop"))
    (alone.folder / "tracegrade.db").symlink_to(service.folder / "store.db")
    alone.run(backup + restore)
    for store, count in ((f"sqlite:///{alone.folder / 'restored.db'}", 4), (restored, 1)):
        done = run("rescore", "--store", store, "--service=shop", "--json", check=True)
        assert json.loads(done.stdout)["invocations"] == count


@runs("docs/operations.md", values="serviceMonitor")
def test_the_charts_values(alone, values):
    alone.install("helm", program("helm"))
    alone.write("values.yaml", values)
    chart = ROOT / "deploy/helm/tracegrade"
    [manifests] = alone.run(f"helm template tracegrade '{chart}' --values values.yaml --set access.secret=tokens")
    made = {each["kind"]: each for each in yaml.safe_load_all(manifests) if each}
    assert (made["Deployment"]["spec"]["replicas"], {"ServiceMonitor", "PrometheusRule"} <= made.keys()) == (3, True)


@runs("docs/feedback.md", code="def send_thumb")
def test_sending_a_thumbs_down(code, service, monkeypatch):
    monkeypatch.setenv("TRACEGRADE_URL", service.web_url)
    monkeypatch.setenv("TRACEGRADE_SEND_TOKEN", "unused")
    exec(code, scope := {})
    send(service, recent("rated", priced_turn("rated"), service_name="rated"))
    scope["send_thumb"](otlp.trace_id("rated"), "user-1", False, "Wrong size")
    [rated] = service.wait_for_invocations(service="rated", evaluator="thumbs", outcome="fail")
    assert rated["results"][-1]["reason"] == "Wrong size"
