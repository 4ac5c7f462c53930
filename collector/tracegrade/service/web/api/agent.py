"""`/api/v1/agent`."""

from __future__ import annotations

import asyncio
import time

from aiohttp import web
from pydantic import BaseModel, ConfigDict

from tracegrade.service.web.messages import json_reply, query_of
from tracegrade.store.database import Database
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.search_columns import column_text
from tracegrade.text import UNKNOWN
from tracegrade.workflows.agent.report import AgentReport, agent_report
from tracegrade.workflows.overview.figures import Window, start_of


class AgentQuery(BaseModel):
    """Names one agent. A label that is left out is one that its traces do not give."""

    model_config = ConfigDict(extra="forbid")

    service: str
    environment: str = UNKNOWN
    agent: str = UNKNOWN
    window: Window = "24h"

    @property
    def labels(self) -> dict[str, str]:
        return {"service": self.service, "environment": self.environment, "agent": self.agent}

    @property
    def missing(self) -> str:
        return f"there is no agent {self.agent!r} in service {self.service!r} and environment {self.environment!r}"


def read_agent(database: Database, query: AgentQuery) -> AgentReport | None:
    agent_key = AgentKey(*(None if label == UNKNOWN else column_text(label) for label in query.labels.values()))
    now = time.time()
    return agent_report(database, agent_key, start_of(query.window, now), now)


def agent_routes(database: Database) -> list[web.RouteDef]:
    async def agent(request: web.Request) -> web.Response:
        query = query_of(request, AgentQuery)
        report = await asyncio.to_thread(read_agent, database, query)
        return json_reply(report) if report else json_reply({"error": query.missing}, 404)

    return [web.get("/api/v1/agent", agent)]
