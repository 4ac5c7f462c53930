"""Every query, as Grafana would send it, on a Prometheus that watched a good release and then a bad one."""

import json
import math
import re
import time
from string import Template

import pytest

from dashboards import files
from dashboards.promql import count, growth
from tests.support import otlp, spans
from tests.support.judge import ScriptedJudge
from tests.support.prometheus import Prometheus
from tests.support.service import Service, fetch
from tracegrade.cli.demo.agent import SERVICE, SupportAgent, Target
from tracegrade.cli.demo.conversations import HEALTHY, REGRESSED

pytestmark = pytest.mark.slow

BOARDS = {name: json.loads(content) for name, content in files().items()}
SPANS = {"window": "1h", "__range": "86400s", "__rate_interval": "1m"}
RELEASES = {"a": HEALTHY.version, "b": REGRESSED.version}
EVERYTHING = dict.fromkeys(("service", "environment", "agent", "evaluator"), ".*") | RELEASES
ONE_AGENT = {**EVERYTHING, "service": SERVICE, "environment": "demo", "agent": "support_agent"}


def without_content(release):
    """An invocation that evaluators must skip, which the demo's never are."""
    resource = {"service_name": SERVICE, "service_version": release.version, "deployment_environment_name": "demo"}
    trace = [spans.agent(1, name="support_agent"), spans.chat(2, 1)]
    return otlp.traces(otlp.in_trace(release.version, trace, **resource))


@pytest.fixture(scope="module")
def judged():
    with ScriptedJudge(["safe"]) as judge:
        evaluators = {"safety_v1": {"mode": "guard"}, "hallucinations_v1": {"enabled": False}}
        yield {
            "judge": {"base_url": judge.base_url, "model": "scripted"},
            "evaluators": evaluators,
            "prices": {HEALTHY.model: {"input": 0.5, "output": 2}},
        }


@pytest.fixture(scope="module")
def server(tmp_path_factory, judged):
    folder = tmp_path_factory.mktemp("dashboards")
    with (
        Service(folder / "service", judged) as service,
        Prometheus(folder / "prometheus", [service.web_port], ()) as server,
    ):
        sent = 0

        def run(release, *totals):
            nonlocal sent
            assert service.post(without_content(release)).status == 200
            score = {"trace_id": otlp.trace_id(release.version), "name": "thumbs", "score": True}
            body, headers = json.dumps({"scores": [score]}).encode(), {"Content-Type": "application/json"}
            assert fetch(f"{service.web_url}/api/v1/scores", body, headers).status < 300
            sent += 1
            agent = SupportAgent(release, Target(service.otlp_url, service.web_url), seed=1)
            for total in totals:
                agent.work_until(total)
                # Each step is scraped before the next, so that the counters are seen to grow.
                server.wait_for(f"sum(tracegrade_release_invocations_total) >= {sent + agent.invocations}")
            agent.close()
            sent += agent.invocations

        run(HEALTHY, 100, 400)
        run(REGRESSED, 40, 250)
        server.wait_for("tracegrade_regression_info")
        yield server


def filled(query, choice):
    return Template(query).substitute({**SPANS, **choice})


def points(server, query, instant):
    if instant:
        return [value for _, value in server.query(query) if math.isfinite(value)]
    now = time.time()
    found = server.api("query_range", query=query, start=now - 60, end=now, step=2)["result"]
    return [float(value) for series in found for _, value in series["values"] if math.isfinite(float(value))]


def targets(board):
    return [(panel["title"], target) for panel in board["panels"] for target in panel.get("targets", ())]


def rows(server, board, title, column):
    query = [target for each, target in targets(BOARDS[board]) if each == title][column]["expr"]
    return server.query(filled(query, ONE_AGENT))


@pytest.mark.parametrize("choice", [EVERYTHING, ONE_AGENT], ids=["everything", "one agent"])
@pytest.mark.parametrize("name", BOARDS)
def test_every_panel_and_annotation_has_data(server, name, choice):
    board = BOARDS[name]
    queries = [*targets(board), *((each["name"], each) for each in board["annotations"]["list"])]
    empty = {title for title, q in queries if not points(server, filled(q["expr"], choice), q.get("instant"))}
    assert not empty, sorted(empty)


@pytest.mark.parametrize("name", BOARDS)
def test_every_variable_offers_the_agent(server, name):
    for variable in BOARDS[name]["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            offered = server.api(f"label/{label}/values", **{"match[]": filled(series, ONE_AGENT)})
            assert {**ONE_AGENT, "evaluator": "grounding", "version": HEALTHY.version}[label] in offered


@pytest.mark.parametrize("name", sorted(BOARDS.keys() - {"pipeline.json"}))
def test_another_service_sees_none_of_it_and_exemplars_name_traces(server, name):
    for title, target in targets(BOARDS[name]):
        assert not server.query(filled(target["expr"], {**EVERYTHING, "service": "another"})), title
        if target.get("exemplar"):
            found = server.api("query_exemplars", query=filled(target["expr"], ONE_AGENT))
            assert re.fullmatch("[0-9a-f]{32}", found[0]["exemplars"][0]["labels"]["trace_id"]), title


def test_the_quality_dashboard_shows_the_bad_release(server):
    by_version = rows(server, "quality.json", "Each version and evaluator", 0)
    rates = {labels["version"]: rate for labels, rate in by_version if labels["evaluator"] == "grounding"}
    assert rates[HEALTHY.version] > 0.9 > 0.75 > rates[REGRESSED.version]
    regressions = rows(server, "quality.json", "Regressions and their suspects", 0)
    assert any(labels["suspect"].endswith(f"={REGRESSED.version}") for labels, _ in regressions)


def test_a_count_includes_what_a_new_series_was_born_with(server):
    series = f'tracegrade_release_invocations_total{{version="{REGRESSED.version}"}}'
    # The range starts after the first scrape, and before the release.
    [(_, first_scrape)] = server.query("min_over_time(timestamp(tracegrade_build_info)[1h:100ms])")
    now = time.time()
    over = f"{round((now - first_scrape - 0.5) * 1000)}ms"
    counted, increased, born_with = (
        float(server.api("query", query=query, time=now)["result"][0]["value"][1])
        for query in (count(series, over=over), growth(series, over=over), f"min_over_time({series}[1h])")
    )
    assert born_with >= 1
    assert counted == pytest.approx(increased + born_with, abs=0.5)
