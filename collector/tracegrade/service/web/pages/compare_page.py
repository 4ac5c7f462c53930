"""The page that compares two releases, models or periods."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from datetime import datetime

from aiohttp import web

from tracegrade.config import Config
from tracegrade.durations import DAY, HOUR
from tracegrade.failures.marks import kind_id
from tracegrade.service.web.messages import BAD_INPUT, problem_of, query_of
from tracegrade.service.web.pages.rendering import link, render
from tracegrade.store.database import Database
from tracegrade.store.failure_kinds import FailureKind
from tracegrade.store.rollups import Rollups
from tracegrade.workflows.compare import wording
from tracegrade.workflows.compare.report import Comparison, FailureRow, SideReport
from tracegrade.workflows.compare.run import compare
from tracegrade.workflows.compare.selection import Question, known

_MAX_OFFERED = 50
_MAX_SUGGESTED = 8
_LABELS = "service", "environment", "agent"


def compare_page_routes(database: Database, config: Callable[[], Config]) -> list[web.RouteDef]:
    rollups = Rollups(database)

    def page(request: web.Request) -> web.Response:
        now, found, problem = time.time(), None, None
        given = {name: request.query[name] for name in Question.model_fields if request.query.get(name)}
        labels = {name: given.get(name) for name in _LABELS}
        try:
            question = query_of(request, Question)
            found = compare(database, config(), question, now) if question.a or question.b else None
        except BAD_INPUT as error:
            problem = problem_of(error)
        offered = {name: known(rollups, name, {})[:_MAX_OFFERED] for name in _LABELS}
        offered |= {name: known(rollups, name, labels)[:_MAX_OFFERED] for name in ("release", "model")}

        def invocations(side: SideReport, **filters: str) -> str:
            assert found
            chosen = {"release": {"release": side.name}, "model": {"model": f'"{side.name}"'}}.get(found.by, {})
            # The missing root of an unfinished turn may have held the agent's name.
            within = labels | {"agent": None} if "partial" in filters else labels
            return link("/invocations", **within, **chosen, since=_iso(side.since), until=_iso(side.until), **filters)

        return render(
            request,
            "compare.html",
            400 if problem else 200,
            given=given,
            problem=problem,
            offered=offered,
            suggested=[] if found else _suggestions(rollups, labels, offered, now),
            found=found,
            sections=wording.sections(found) if found else {},
            wording=wording,
            invocations=invocations,
            failure_id=_failure_id,
            scale=_scale(found) if found else 1,
        )

    async def show(request: web.Request) -> web.Response:
        return await asyncio.to_thread(page, request)

    return [web.get("/compare", show)]


def _suggestions(
    rollups: Rollups, labels: dict[str, str | None], offered: dict[str, list[str]], now: float
) -> list[dict[str, str | None]]:
    """Return the queries that compare each service's latest two releases and models, and the last two days or weeks."""
    found: list[dict[str, str | None]] = []
    for service in [labels["service"]] if labels["service"] else offered["service"][:_MAX_SUGGESTED]:
        within = labels | {"service": service}
        for by in ("release", "model"):
            if len(names := known(rollups, by, within)) > 1:
                found.append(within | {"by": by, "a": names[1], "b": names[0]})
    hours = rollups.starts(HOUR, labels)
    periods = [
        (f"{2 * length}{unit}..{length}{unit}", f"{length}{unit}..")
        for length, unit, seconds in ((24, "h", DAY), (7, "d", 7 * DAY))
        if {0, 1} <= {max(0, now // HOUR * HOUR - start - 1) // seconds for start in hours}
    ]
    return found + [labels | {"by": "period", "a": a, "b": b} for a, b in periods]


def _scale(found: Comparison) -> float:
    """Return the largest difference in quality, which the ends of the plots stand for."""
    figures = [abs(each) for line in wording.sections(found)["Quality"] for each in line.figures if each is not None]
    return max([0.05, *figures])


def _failure_id(row: FailureRow) -> str:
    return kind_id(FailureKind(row.evaluator, row.code, row.tool))


def _iso(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%dT%H:%MZ}" if moment else None
