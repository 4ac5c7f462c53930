"""The status of every agent, for `/`, `/api/v1/overview` and `/api/v1/doctor`."""

from __future__ import annotations

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Literal

import msgspec
from aiohttp import web
from prometheus_client import CollectorRegistry
from pydantic import BaseModel, ConfigDict

from tracegrade.config import Config
from tracegrade.durations import DAY, HOUR
from tracegrade.regression.report import RegressionReport, regression_reports, utc_datetime
from tracegrade.regression.trends import by_period
from tracegrade.service.web.messages import json_reply, query_of
from tracegrade.store.database import Database
from tracegrade.store.regression_records import BEHAVIOUR, STEPS, AgentKey, AgentStatus, Measure, Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import Rollup, Rollups
from tracegrade.store.verdict_notes import Note, on_reviewed
from tracegrade.workflows.doctor.examination import examine, receiver_findings
from tracegrade.workflows.doctor.judge import try_judges
from tracegrade.workflows.doctor.learned import check_learned
from tracegrade.workflows.doctor.report import Finding
from tracegrade.workflows.precision import Precision, precisions

Window = Literal["24h", "7d", "30d"]
PERIODS: dict[Window, tuple[int, int]] = {"24h": (24, HOUR), "7d": (7, DAY), "30d": (30, DAY)}
"""How many, and the length of each. The last is the one under way."""
_FINDINGS_SECONDS = 30


class OverviewQuery(BaseModel):
    """The parameters of the overview."""

    model_config = ConfigDict(extra="forbid")

    window: Window = "24h"


class Period(msgspec.Struct):
    """One hour or day of an evaluator's trend."""

    start: datetime
    pass_rate: float
    count: int


class EvaluatorOverview(msgspec.Struct, kw_only=True):
    """One evaluator's figures for one agent."""

    evaluator: str
    count: int
    failed: int
    pass_rate: float | None
    baseline: float | None
    warmup: float | None
    regression: str | None
    trend: list[Period]
    precision: Precision | None
    """From the marks on all of this agent's stored verdicts, whatever the window."""


class AgentOverview(msgspec.Struct, kw_only=True):
    """One agent's traffic and evaluators."""

    service: str | None
    environment: str | None
    agent: str | None
    seen_at: datetime
    invocations: int
    evaluators: list[EvaluatorOverview]


class ServiceFinding(msgspec.Struct, kw_only=True):
    """A finding of `doctor`, with the service that it is about."""

    service: str | None
    code: str
    severity: str
    summary: str
    fix: str
    skipping: list[str]


class Overview(msgspec.Struct, kw_only=True):
    """The reply of `/api/v1/overview`."""

    since: datetime
    agents: list[AgentOverview]
    regressions: list[RegressionReport]
    findings: list[ServiceFinding]


class Overviews:
    """Builds the overview, and caches `doctor`'s findings for a short time because they are slow to work out."""

    def __init__(self, database: Database, registry: CollectorRegistry) -> None:
        self._database = database
        self._registry = registry
        self._examining = threading.Lock()
        self._findings: list[ServiceFinding] = []
        self._fresh_until = 0.0

    def read(self, window: Window) -> Overview:
        periods, seconds = PERIODS[window]
        since = (time.time() // seconds - periods + 1) * seconds
        rollups: dict[AgentKey, dict[str, list[Rollup]]] = defaultdict(lambda: defaultdict(list))
        for rollup in Rollups(self._database).read(seconds, since, {}):
            rollups[rollup.agent_key][rollup.name].append(rollup)
        regression_store = RegressionStore(self._database)
        active = regression_store.regressions(active=True)
        regressed = {each.agent_key for each in active}
        statuses = sorted(
            regression_store.statuses(),
            key=lambda each: (
                each.agent_key not in regressed,
                each.agent_key not in rollups,
                [label or "" for label in msgspec.structs.astuple(each.agent_key)],
            ),
        )
        notes = defaultdict(list)
        for note in on_reviewed(self._database):
            notes[note.agent_key].append(note)
        return Overview(
            since=utc_datetime(since),
            agents=[_agent(each, rollups[each.agent_key], active, notes[each.agent_key]) for each in statuses],
            regressions=regression_reports(self._database, active),
            findings=self._recent_findings(),
        )

    def _recent_findings(self) -> list[ServiceFinding]:
        with self._examining:
            if time.monotonic() >= self._fresh_until:
                report = examine(self._database)
                found = [_with_service(None, each) for each in (*report.findings, *receiver_findings(self._registry))]
                found += [_with_service(each.service, finding) for each in report.services for finding in each.findings]
                self._findings = sorted(found, key=lambda finding: finding.severity != "problem")
                # Someone connecting a first agent must see it at once, and an empty store is quick to examine.
                if any(each.invocations for each in report.services):
                    self._fresh_until = time.monotonic() + _FINDINGS_SECONDS
            return self._findings


def _with_service(service: str | None, finding: Finding) -> ServiceFinding:
    return ServiceFinding(service=service, **vars(finding))


def _agent(
    status: AgentStatus, rollups: dict[str, list[Rollup]], active: list[Regression], notes: list[Note]
) -> AgentOverview:
    precision = precisions(notes)
    watches = {watch.name: watch for watch in status.watches}
    regressed = {each.evaluator: each.id for each in active if each.agent_key == status.agent_key}
    evaluators = []
    for name in {*rollups, *regressed}:
        if name.startswith(BEHAVIOUR):
            continue
        own, watch = rollups.get(name, []), watches.get(name)
        count, passed = sum(each.count for each in own), sum(each.passed for each in own)
        evaluators.append(
            EvaluatorOverview(
                evaluator=name,
                count=count,
                failed=count - passed,
                pass_rate=passed / count if count else None,
                baseline=watch.baselines.get(Measure.PASS_RATE) if watch else None,
                warmup=watch.warmup if watch else None,
                regression=regressed.get(name),
                precision=precision.get(name),
                trend=[Period(utc_datetime(at), rate, size) for at, rate, size in by_period(own, Measure.PASS_RATE)],
            )
        )
    return AgentOverview(
        **msgspec.structs.asdict(status.agent_key),
        seen_at=utc_datetime(status.seen_at),
        invocations=sum(each.count for each in rollups.get(STEPS, [])),
        evaluators=sorted(evaluators, key=lambda each: (not each.regression, each.pass_rate or 0, each.evaluator)),
    )


def overview_routes(overviews: Overviews) -> list[web.RouteDef]:
    async def overview(request: web.Request) -> web.Response:
        return json_reply(await asyncio.to_thread(overviews.read, query_of(request, OverviewQuery).window))

    return [web.get("/api/v1/overview", overview)]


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
