"""Generates the Grafana dashboards that lie beside this file. Run `make dashboards` after a change."""

from __future__ import annotations

from dashboards import pipeline, quality, tools
from dashboards.frame import as_json


def files() -> dict[str, str]:
    """Return each file's name and content."""
    boards = {"quality.json": quality.dashboard, "tools.json": tools.dashboard, "pipeline.json": pipeline.dashboard}
    return {name: as_json(build()) for name, build in boards.items()}
