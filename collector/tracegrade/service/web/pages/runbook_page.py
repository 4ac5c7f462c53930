"""`/runbook`, where each alert's `runbook_url` leads."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files

from aiohttp import web

from tracegrade.service.web.pages.rendering import render

_LINK_TO_MANUAL = re.compile(r"\[([^]]+)\]\((?:\.\./)+([^)]+)\)")


def runbook_routes() -> list[web.RouteDef]:
    async def runbook(request: web.Request) -> web.Response:
        return render(request, "runbook.html", runbook=runbook_html())

    return [web.get("/runbook", runbook)]


@cache
def runbook_html() -> str:
    from markdown_it import MarkdownIt

    source = files("tracegrade.metrics.alerts").joinpath("runbook.md").read_text(encoding="utf-8")
    # The rest of the manual is not installed, so its pages are named and not linked.
    html: str = MarkdownIt().enable("table").render(_LINK_TO_MANUAL.sub(r"\1 (`\2`)", source))
    return re.sub(r"<h2>(\w+)", lambda heading: f'<h2 id="{heading[1].lower()}">{heading[1]}', html)
