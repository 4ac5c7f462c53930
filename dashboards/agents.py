"""The dashboard that answers: which agent is worst, what fails most, and what does it cost?"""

from __future__ import annotations

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from dashboards import links
from dashboards.frame import frame
from dashboards.panels import AGENT_LEGEND, DOLLARS, PERCENT, Column, Line, figure, graph, listing
from dashboards.promql import (
    AGENT_LABELS,
    SCORED,
    WATCH_LABELS,
    WINDOW,
    amount,
    chosen,
    cost_per_invocation,
    count,
    duration,
    no_failure,
    ratio,
    stored,
    total,
)

_RELEASE = f"{AGENT_LABELS}, version"
_RELEASE_AND_MODEL = f"{_RELEASE}, model"
_INVOCATIONS = chosen("release_invocations_total")
_SPENT = chosen("model_cost_usd_total")
_PRICED, _UNPRICED = chosen("model_priced_calls_total"), chosen("model_unpriced_calls_total")


def dashboard() -> Dashboard:
    board = frame("agents", "Agents", "Every agent, worst first; the commonest failures; cost and latency.")
    for section in (_summary, _agents, _failures, _cost_and_latency):
        section(board)
    return board


def _spent(by: str = "") -> str:
    """With no priced call there is no value, as zero would be wrong."""
    return f"{amount(_SPENT, by)} and {amount(_PRICED, by)} > 0"


def _pass_rate(metric: str, by: str) -> str:
    return ratio(amount(chosen(metric, 'outcome="pass"'), by), amount(chosen(metric, SCORED), by))


def _summary(board: Dashboard) -> None:
    for panel in (
        figure("Invocations", "Whole user turns in the time range.", count(_INVOCATIONS)),
        figure("No failure", "The share of graded invocations that failed no evaluator.", no_failure(""), PERCENT),
        figure("95th percentile", "Of the time from an invocation's start to its end.", duration(0.95, ""), "s"),
        figure("Cost per invocation", "Of those whose every call has a price.", cost_per_invocation(""), DOLLARS),
        figure("Cost", "Of the priced model calls in the time range.", _spent(), DOLLARS),
        figure(
            "Unpriced calls",
            "Model calls that the cost leaves out. tracegrade doctor says why.",
            count(_UNPRICED),
            colours=[(None, "green"), (1, "orange")],
        ),
    ):
        board.with_panel(panel)


def _agents(board: Dashboard) -> None:
    weakest = f"bottomk by ({AGENT_LABELS}) (1, {_pass_rate('evaluations_total', WATCH_LABELS)})"
    recent = amount(_INVOCATIONS, _RELEASE, WINDOW)
    busiest = f"topk by ({AGENT_LABELS}) (1, {recent} > 0)"
    share = f"{busiest} / on ({AGENT_LABELS}) group_left () {total(recent, AGENT_LABELS)}"
    board.with_panel(
        listing(
            "Agents",
            "Over the time range, worst first. The evaluator is the agent's weakest, and the version its busiest in "
            "the last window. Feedback is the pass rate of the scores from outside.",
            f"{WATCH_LABELS}, version",
            Column("No failure", no_failure(AGENT_LABELS), PERCENT),
            Column("Invocations", count(_INVOCATIONS, AGENT_LABELS)),
            Column("Weakest pass rate", weakest, PERCENT),
            Column("Feedback", _pass_rate("feedback_total", AGENT_LABELS), PERCENT),
            Column("95th percentile", duration(0.95, AGENT_LABELS), "s"),
            Column("Cost per invocation", cost_per_invocation(AGENT_LABELS), DOLLARS),
            Column("Unpriced calls", count(_UNPRICED, AGENT_LABELS)),
            Column("Version's share", share, PERCENT),
            Column("Regressions", total(stored(chosen("regression"), WATCH_LABELS), AGENT_LABELS)),
            link=("agent", links.agent(links.OF_ROW)),
            descending=False,
        ).height(14)
    )


def _failures(board: Dashboard) -> None:
    kind = f"{WATCH_LABELS}, code, tool"
    top = f"topk(50, {count(chosen('failures_total'), kind)} > 0)"
    graded = count(chosen("release_graded_total"), AGENT_LABELS)
    board.with_row(Row("Top failures"))
    board.with_panel(
        listing(
            "Top failures",
            "The 50 commonest kinds in the time range. The tool is the one that the evidence points to, if only one. "
            "The share is of the agent's graded invocations.",
            kind,
            Column("Failures", top),
            Column("Share", f"{top} / on ({AGENT_LABELS}) group_left () ({graded} > 0)", PERCENT),
            link=("evaluator", links.failures()),
        ).height(10)
    )


def _cost_and_latency(board: Dashboard) -> None:
    by, legend = _RELEASE_AND_MODEL, f"{{{{version}}}}, {{{{model}}}}: {AGENT_LEGEND}"
    board.with_row(Row("Cost and latency"))
    for title, unit, query in (
        ("Cost per invocation by release and model", DOLLARS, cost_per_invocation(by, over=WINDOW)),
        ("95th percentile by release and model", "s", duration(0.95, by, over=WINDOW)),
    ):
        panel = graph(title, "Over the window, by the invocation's main model.", unit, Line(query, legend))
        board.with_panel(panel.data_links([links.agent(links.OF_SERIES)]))
    board.with_panel(
        listing(
            "Spending by release and model",
            "Over the time range. Each call counts under its own model, side calls and sub-agents included.",
            by,
            Column("Cost", _spent(by), DOLLARS),
            Column("Priced calls", count(_PRICED, by)),
            Column("Unpriced calls", count(_UNPRICED, by)),
            link=("agent", links.agent(links.OF_ROW)),
        )
    )
