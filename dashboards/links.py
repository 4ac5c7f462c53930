"""Links from a panel to the evidence on tracegrade's web port."""

from __future__ import annotations

from grafana_foundation_sdk.builders.dashboard import DashboardLink

WEB = "${tracegrade_url:raw}"
OF_SERIES = "__field.labels"
OF_ROW = "__data.fields"


def link(title: str, path: str) -> DashboardLink:
    return DashboardLink(title).url(WEB + path).target_blank(True)


def invocations(source: str, *further: str, outcome: str | None = None) -> DashboardLink:
    """Filter by the agent of a series or a row, and by its further labels."""
    names = ("service", "environment", "agent", *further)
    query = "&".join(f"{name}=${{{source}.{name}:percentencode}}" for name in names)
    if outcome:
        return link(f"Invocations with the outcome {outcome}", f"/invocations?{query}&outcome={outcome}")
    return link("Invocations", f"/invocations?{query}")


def regression() -> DashboardLink:
    return link("Evidence and suspects", f"/regressions/${{{OF_ROW}.id:percentencode}}")
