"""The dashboard that answers: how does release B differ from release A, and one model from another?"""

from __future__ import annotations

from collections.abc import Callable

from grafana_foundation_sdk.builders.dashboard import Dashboard, QueryVariable, Row
from grafana_foundation_sdk.models.dashboard import VariableRefresh, VariableSort

from dashboards import links
from dashboards.frame import frame
from dashboards.panels import AGENT_LEGEND, DATASOURCE, DOLLARS, PERCENT, Column, Line, graph, listing
from dashboards.promql import (
    AGENT_LABELS,
    WATCH_LABELS,
    WINDOW,
    amount,
    chosen,
    cost_per_invocation,
    count,
    duration,
    no_failure,
    ratio,
)

_A, _B = 'version="$a"', 'version="$b"'
_LINK = ("agent", links.comparison("release", "&a=${a:percentencode}&b=${b:percentencode}"))
_NO_VERDICT = "A difference may be chance: the agent links to the page that says whether it is."


def dashboard() -> Dashboard:
    board = frame("compare", "Compare", "One release against another, and every release and model side by side.")
    board.with_variable(_release("a", VariableSort.NUMERICAL_ASC))
    board.with_variable(_release("b", VariableSort.NUMERICAL_DESC))
    _two_releases(board)
    _side_by_side(board)
    return board


def _release(name: str, order: VariableSort) -> QueryVariable:
    return (
        QueryVariable(name)
        .label(f"Release {name.upper()}")
        .datasource(DATASOURCE)
        .query(f"label_values({chosen('release_invocations_total')}, version)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(order)
    )


def _sides(of: Callable[[str], str], unit: str) -> list[Column]:
    return [Column("B minus A", f"({of(_B)}) - ({of(_A)})", unit), Column("A", of(_A), unit), Column("B", of(_B), unit)]


def _scores(*matchers: str) -> str:
    return amount(chosen("release_evaluations_total", *matchers), WATCH_LABELS)


def _two_releases(board: Dashboard) -> None:
    board.with_panel(
        listing(
            "Pass rates",
            f"Over the time range, the largest fall first. {_NO_VERDICT}",
            WATCH_LABELS,
            *_sides(lambda side: ratio(_scores(side, 'outcome="pass"'), _scores(side)), PERCENT),
            Column("Scores of A", f"round({_scores(_A)})"),
            Column("Scores of B", f"round({_scores(_B)})"),
            link=_LINK,
            descending=False,
        ).height(10)
    )
    for title, unit, of in (
        ("Invocations with no failure", PERCENT, lambda side: no_failure(AGENT_LABELS, side)),
        ("Cost per invocation", DOLLARS, lambda side: cost_per_invocation(AGENT_LABELS, side)),
        ("Median time", "s", lambda side: duration(0.5, AGENT_LABELS, side)),
        ("95th percentile of time", "s", lambda side: duration(0.95, AGENT_LABELS, side)),
    ):
        description = f"Over the time range. {_NO_VERDICT}"
        board.with_panel(listing(title, description, AGENT_LABELS, *_sides(of, unit), width=12, link=_LINK).height(5))
    lines = (
        Line(no_failure(AGENT_LABELS, side, over=WINDOW), f"{name}: {AGENT_LEGEND}")
        for name, side in (("A", _A), ("B", _B))
    )
    description = "The share of graded invocations over the window. It shows when each release ran."
    board.with_panel(graph("No failure over time", description, PERCENT, *lines, width=24).max(1))


def _side_by_side(board: Dashboard) -> None:
    board.with_row(Row("Side by side"))
    for name, label in (("release", "version"), ("model", "model")):
        by = f"{AGENT_LABELS}, {label}"
        board.with_panel(
            listing(
                f"Each {name}",
                "Over the time range, worst first. An invocation counts under its main model, with all of its cost.",
                by,
                Column("No failure", no_failure(by), PERCENT),
                Column("Graded", f"{count(chosen('release_graded_total'), by)} > 0"),
                Column("Median time", duration(0.5, by), "s"),
                Column("95th percentile", duration(0.95, by), "s"),
                Column("Cost per invocation", cost_per_invocation(by), DOLLARS),
                link=("agent", links.comparison(name)),
                descending=False,
            )
        )
