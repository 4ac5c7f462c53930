"""The agents and compare dashboards give the figures of known traffic, on a real Prometheus."""

import json
import time
from string import Template

import pytest

from dashboards import files
from tests.support import otlp
from tests.support.programs import wait_for
from tests.support.prometheus import Prometheus
from tests.support.service import Service, fetch
from tests.support.spans import agent, asks, chat, says, shown, tool, user

pytestmark = pytest.mark.slow

PANELS = {
    (name, panel["title"]): panel
    for name in ("agents", "compare")
    for panel in json.loads(files()[f"{name}.json"])["panels"]
    if panel["type"] != "row"
}
CHOICE = {"service": ".*", "environment": ".*", "agent": ".*", "a": "1", "b": "2", "window": "1h", "__range": "1d"}
CONFIG = {
    "default_evaluators": False,
    "evaluators": {"tool_errors": True, "completed": True},
    "prices": {"small": {"input": 1, "output": 0}, "big": {"input": 5, "output": 0}},
}
# Agent, release, model, seconds, turns, and how many of them have a failed tool. A turn has 2,000 input tokens.
TRAFFIC = [("shop", "1", "small", 3, 10, 1), ("shop", "2", "big", 20, 30, 15), ("help", "1", "mystery", 3, 10, 0)]


def turn(name, model, seconds, fails):
    question, request, named = user("Where is it?"), asks(("c1", "lookup", {})), {"gen_ai.request.model": model}
    result = "Error: timed out" if fails else "Oslo"
    return [
        agent(1, name=name, until=1 + seconds),
        chat(2, 1, [question], request, tokens=(1000, 1), attributes=named, at=1.1),
        tool(3, 1, "lookup", {}, result, call_id="c1", at=2, failed=fails),
        chat(
            4, 1, [question, request, shown("c1", result)], says("In Oslo."), tokens=(1000, 1), attributes=named, at=3
        ),
    ]


def send(service, batch):
    for name, version, model, seconds, count, failing in TRAFFIC:
        for n in range(count):
            spans = turn(name, model, seconds, n < failing)
            spans = otlp.in_trace(f"{batch} {name} {version} {n}", spans, service_name="s", service_version=version)
            assert service.post(otlp.traces(spans)).status == 200
    # Thumbs down on one turn that has failed already, and on one that has not.
    votes = {0: False, 1: False, 2: True, 3: True, 4: True}
    scores = [
        {"trace_id": otlp.trace_id(f"{batch} shop 1 {n}"), "name": "thumbs", "score": up} for n, up in votes.items()
    ]
    body = json.dumps({"scores": scores}).encode()
    assert fetch(f"{service.web_url}/api/v1/scores", body, {"Content-Type": "application/json"}).status < 300


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """The same traffic is sent before the first scrape and after it, so `increase` stretches every series alike."""
    folder = tmp_path_factory.mktemp("values")
    with Service(folder / "service", CONFIG) as service:
        send(service, "first")
        sent = {"tracegrade_release_graded_total": 50, "tracegrade_feedback_total": 5}
        wait_for(lambda: {name: service.metric(name) for name in sent} == sent, what="the first traffic")
        with Prometheus(folder / "prometheus", [service.web_port], ()) as server:
            server.wait_for("tracegrade_feedback_total")
            send(service, "second")
            server.wait_for("sum(tracegrade_release_graded_total) == 100 and sum(tracegrade_feedback_total) == 10")
            # How soon the bad release is found depends on the batches, so take the service's own count.
            service.drain()
            found = service.metric("tracegrade_regression")
            server.wait_for(f"sum(tracegrade_regression) == {found}")
            now = time.time()

            def query(expression):
                found = server.api("query", query=Template(expression).substitute(CHOICE), time=now)["result"]
                return [(each["metric"], float(each["value"][1])) for each in found]

            def ask(board, title, *labels):
                """Return each query's values by these labels."""
                results = (query(target["expr"]) for target in PANELS[board, title]["targets"])
                return [
                    {" ".join(row.get(name, "") for name in labels).strip(): value for row, value in rows}
                    for rows in results
                ]

            ask.regressions = found
            ask.stretch = query("sum(increase(tracegrade_release_graded_total[1d]))")[0][1] / 50
            yield ask


def near(*columns):
    return [pytest.approx(column, abs=1e-6) for column in columns]


def whole(ask, sent):
    """A panel rounds its counts, and a half may go either way."""
    return pytest.approx(sent * ask.stretch, abs=0.501)


def counts(ask, **sent):
    return pytest.approx({name.replace("_", " "): count * ask.stretch for name, count in sent.items()}, abs=0.501)


def test_the_figures_of_all_agents(ask):
    expected = {
        "No failure": 33 / 50,
        "95th percentile": 15 + 15 * 27.5 / 30,
        "Cost per invocation": 0.008,
        "Cost": 0.32 * ask.stretch,
    }
    assert {title: ask("agents", title)[0][""] for title in expected} == pytest.approx(expected)
    assert ask("agents", "Invocations")[0][""] == whole(ask, 50)
    assert ask("agents", "Unpriced calls")[0][""] == whole(ask, 20)


def test_the_table_of_agents(ask):
    clean, turns, weakest, feedback, slow, cost, unpriced, release, regressions = ask(
        "agents", "Agents", "agent", "evaluator", "version"
    )
    assert [clean, feedback, slow, cost, release, regressions] == near(
        {"shop": 23 / 40, "help": 1},
        {"shop": 0.6},
        {"shop": 29, "help": 3.9},
        {"shop": 0.008},
        {"shop  2": 0.75, "help  1": 1},
        {"shop": ask.regressions, "help": 0},
    )
    assert sorted(weakest.values()) == pytest.approx([0.6, 1])
    assert (turns, unpriced) == (counts(ask, shop=40, help=10), counts(ask, shop=0, help=20))


def test_top_failures(ask):
    failures, shares = ask("agents", "Top failures", "evaluator", "tool")
    assert failures == pytest.approx({"tool_errors lookup": 16 * ask.stretch, "thumbs": 2 * ask.stretch}, abs=0.501)
    assert shares == pytest.approx({"tool_errors lookup": 16 / 40, "thumbs": 2 / 40}, abs=0.02)


def test_cost_and_latency_by_release_and_model(ask):
    by = "version", "model"
    assert ask("agents", "Cost per invocation by release and model", *by) == near({"1 small": 0.002, "2 big": 0.01})
    assert ask("agents", "95th percentile by release and model", *by) == near(
        {"1 small": 3.9, "2 big": 29.25, "1 mystery": 3.9}
    )
    cost, priced, unpriced = ask("agents", "Spending by release and model", "model")
    assert cost == pytest.approx({"small": 0.02 * ask.stretch, "big": 0.3 * ask.stretch})
    assert (priced, unpriced) == (counts(ask, small=20, big=60, mystery=0), counts(ask, small=0, big=0, mystery=20))


@pytest.mark.parametrize(
    ("title", "a", "b"),
    [
        ("Invocations with no failure", 0.8, 0.5),
        ("Cost per invocation", 0.002, 0.01),
        ("Median time", 3, 22.5),
        ("95th percentile of time", 3.9, 29.25),
    ],
)
def test_release_b_against_release_a(ask, title, a, b):
    assert [column["shop"] for column in ask("compare", title, "agent")] == pytest.approx([b - a, a, b])


def test_pass_rates_and_every_release_and_model(ask):
    assert [line["shop"] for line in ask("compare", "No failure over time", "agent")] == pytest.approx([0.8, 0.5])
    rates = [column["shop tool_errors"] for column in ask("compare", "Pass rates", "agent", "evaluator")]
    assert rates == [*near(-0.4, 0.9, 0.5), whole(ask, 10), whole(ask, 30)]
    for title, label, name in (("Each release", "version", "shop 2"), ("Each model", "model", "shop big")):
        row = [column[name] for column in ask("compare", title, "agent", label)]
        assert row == [*near(0.5), whole(ask, 30), *near(22.5, 29.25, 0.01)]
