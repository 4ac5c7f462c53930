"""`/api/v1/doctor`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from aiohttp import web
from prometheus_client import CollectorRegistry

from tracegrade.config import Config
from tracegrade.service.web.messages import json_reply
from tracegrade.store.database import Database
from tracegrade.workflows.doctor.examination import examine, receiver_findings
from tracegrade.workflows.doctor.judge import try_judges
from tracegrade.workflows.doctor.learned import check_learned


def doctor_routes(database: Database, config: Callable[[], Config], registry: CollectorRegistry) -> list[web.RouteDef]:
    def report(with_judges: bool) -> web.Response:
        found = examine(database)
        found.findings += receiver_findings(registry)
        check_learned(database, config(), found)
        if with_judges:
            try_judges(config(), found)
        return json_reply(found)

    async def doctor(request: web.Request) -> web.Response:
        # Trying the judge costs tokens, which a GET should not.
        return await asyncio.to_thread(report, request.method == "POST")

    return [web.get("/api/v1/doctor", doctor), web.post("/api/v1/doctor", doctor)]
