"""`/regressions` and `/regressions/ID`."""

from __future__ import annotations

import asyncio
import time

import msgspec
from aiohttp import web

from tracegrade.durations import DAY, HOUR
from tracegrade.regression.report import regression_report, without_dismissed
from tracegrade.regression.trends import by_arrival, by_period, stored_observations
from tracegrade.service.web.api.regressions import accept, undo_accept, why_not_undoable
from tracegrade.service.web.pages.plots import Plot, plot
from tracegrade.service.web.pages.rendering import error_page, render
from tracegrade.store.behaviours import BEHAVIOURS, COUNTS
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.regression_records import BEHAVIOUR, Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import Rollups
from tracegrade.text import UNKNOWN

_MAX_LISTED = 500
_INVOCATIONS_EACH_SIDE, _POINTS_EACH_SIDE = 600, 16
_MIN_PERIODS = 3
_MISSING = "There is no such regression."


def regression_page_routes(database: Database) -> list[web.RouteDef]:
    regression_store = RegressionStore(database)

    def listing(request: web.Request) -> web.Response:
        found = list(map(regression_report, regression_store.regressions(limit=_MAX_LISTED)))
        return render(request, "regressions.html", regressions=found, truncated=len(found) == _MAX_LISTED)

    def one(request: web.Request) -> web.Response:
        regression = regression_store.regression(request.match_info["id"])
        if regression is None:
            return error_page(request, 404, _MISSING)
        [regression] = without_dismissed(database, [regression])
        return render(
            request,
            "regression.html",
            regression=regression_report(regression),
            evaluator=None if regression.measured.startswith(BEHAVIOUR) else regression.measured,
            behind=_filter_behind(regression),
            undoable=not regression.active and why_not_undoable(database, regression) is None,
            onset_plot=_around_onset(database, regression),
            trend_plot=_over_time(database, regression),
            examples=list(Invocations(database).light_with_ids(regression.explanation.examples).values()),
        )

    async def list_regressions(request: web.Request) -> web.Response:
        return await asyncio.to_thread(listing, request)

    async def show_regression(request: web.Request) -> web.Response:
        return await asyncio.to_thread(one, request)

    async def accept_regression(request: web.Request) -> web.Response:
        regression = await asyncio.to_thread(regression_store.regression, request.match_info["id"])
        if regression is None:
            return error_page(request, 404, _MISSING)
        regression = await accept(database, regression)
        raise web.HTTPSeeOther(f"/regressions/{regression.id}{'?accepting=1' if regression.active else ''}")

    async def restore_regression(request: web.Request) -> web.Response:
        regression = await asyncio.to_thread(regression_store.regression, request.match_info["id"])
        if regression is None:
            return error_page(request, 404, _MISSING)
        if reason := await asyncio.to_thread(why_not_undoable, database, regression):
            return error_page(request, 409, f"This cannot be undone: {reason}.")
        regression = await undo_accept(database, regression)
        raise web.HTTPSeeOther(f"/regressions/{regression.id}{'' if regression.active else '?undoing=1'}")

    return [
        web.get("/regressions", list_regressions),
        web.get("/regressions/{id}", show_regression),
        web.post("/regressions/{id}/accept", accept_regression),
        web.post("/regressions/{id}/undo-accept", restore_regression),
    ]


def _filter_behind(regression: Regression) -> dict[str, object] | None:
    row = BEHAVIOURS.get(regression.drop.measure)
    return row.link(regression.drop.before.value) if row and row.link else None


def _around_onset(database: Database, regression: Regression) -> Plot | None:
    drop, agent_key = regression.drop, regression.agent_key
    before = stored_observations(database, agent_key, 0, drop.began_at, _INVOCATIONS_EACH_SIDE, latest=True)
    after = stored_observations(database, agent_key, drop.began_at, time.time(), _INVOCATIONS_EACH_SIDE, latest=False)
    after = [each for each in after if drop.release in (None, each.release)]
    earlier, later = (by_arrival(run, regression.measured, drop.measure, _POINTS_EACH_SIDE) for run in (before, after))
    return plot([*earlier, *later], drop.measure, baseline=drop.before.value, onset=drop.began_at) if later else None


def _over_time(database: Database, regression: Regression) -> Plot | None:
    drop, now = regression.drop, time.time()
    seconds, margin = (HOUR, DAY) if now - drop.began_at < 3 * DAY else (DAY, 14 * DAY)
    wanted = {name: value or UNKNOWN for name, value in msgspec.structs.asdict(regression.agent_key).items()}
    rollups = Rollups(database).read(seconds, drop.began_at - margin, {**wanted, "name": regression.measured})
    points = [each for each in by_period(rollups, drop.measure) if each.at < (regression.ended_at or now) + margin]
    if len(points) < _MIN_PERIODS:
        return None
    # The rollups hold plain means of counts, which lie above the typical count that the baseline is.
    baseline = None if drop.measure in COUNTS else drop.before.value
    # A point stands for its whole period, so the onset is placed as if the point were at the middle.
    onset = drop.began_at - seconds / 2
    return plot(points, drop.measure, span=(points[0].at, points[-1].at), baseline=baseline, onset=onset)
