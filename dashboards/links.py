"""Links from a panel to the evidence on tracegrade's web port."""

from __future__ import annotations

from grafana_foundation_sdk.builders.dashboard import DashboardLink

WEB = "${tracegrade_url:raw}"
OF_SERIES = "__field.labels"
OF_ROW = "__data.fields"


def link(title: str, path: str) -> DashboardLink:
    return DashboardLink(title).url(WEB + path).target_blank(True)


def _query(source: str, *further: str) -> str:
    names = ("service", "environment", "agent", *further)
    return "&".join(f"{name}=${{{source}.{name}:percentencode}}" for name in names)


def agent(source: str) -> DashboardLink:
    return link("The agent's page", f"/agent?{_query(source)}")


def failures() -> DashboardLink:
    return link("These failures, grouped, with examples", f"/failures?{_query(OF_ROW, 'evaluator')}")


def comparison(by: str, sides: str = "") -> DashboardLink:
    return link("Compare, with intervals and a verdict", f"/compare?{_query(OF_ROW)}&by={by}{sides}")


def invocations(source: str, *further: str, outcome: str | None = None) -> DashboardLink:
    """Filter by the agent of a series or a row, and by its further labels."""
    query = _query(source, *further)
    if outcome:
        return link(f"Invocations with the outcome {outcome}", f"/invocations?{query}&outcome={outcome}")
    return link("Invocations", f"/invocations?{query}")


def regression() -> DashboardLink:
    return link("Evidence and suspects", f"/regressions/${{{OF_ROW}.id:percentencode}}")
