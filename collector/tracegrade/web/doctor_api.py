"""`/api/v1/doctor`."""

from __future__ import annotations

import asyncio

from aiohttp import web
from prometheus_client import CollectorRegistry

from tracegrade.doctor.examination import examine
from tracegrade.doctor.receiver import receiver_findings
from tracegrade.store.database import Database
from tracegrade.web.replies import json_reply


def doctor_routes(database: Database, registry: CollectorRegistry) -> list[web.RouteDef]:
    def report() -> web.Response:
        found = examine(database)
        found.findings += receiver_findings(registry)
        return json_reply(found)

    async def doctor(_: web.Request) -> web.Response:
        return await asyncio.to_thread(report)

    return [web.get("/api/v1/doctor", doctor)]
