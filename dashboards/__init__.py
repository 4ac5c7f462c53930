"""Generates the Grafana dashboards that lie beside this file. Run `make dashboards` after a change."""

from __future__ import annotations

from dashboards import agents, compare, pipeline, quality, tools
from dashboards.frame import as_json


def files() -> dict[str, str]:
    """Return each file's name and content."""
    boards = {"agents": agents, "quality": quality, "compare": compare, "tools": tools, "pipeline": pipeline}
    return {f"{name}.json": as_json(module.dashboard()) for name, module in boards.items()}
