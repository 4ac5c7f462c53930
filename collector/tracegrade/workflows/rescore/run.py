"""One pass over stored traffic, holding a page of it at a time."""

from __future__ import annotations

from collections.abc import Iterable

from tracegrade.assembly.prices import Prices
from tracegrade.config import Config
from tracegrade.grading.grader import Grader
from tracegrade.grading.muting import Mutes
from tracegrade.store.database import Database
from tracegrade.store.record import Record
from tracegrade.workflows.mutes import MutePreview
from tracegrade.workflows.rescore.backfill import Backfill
from tracegrade.workflows.rescore.comparison import OutcomeComparer, RescoreReport
from tracegrade.workflows.rescore.regrading import Regrader
from tracegrade.workflows.rescore.seeds import Seeds
from tracegrade.workflows.rescore.tool_names import ToolNames


def rescore(
    database: Database, config: Config, records: Iterable[Record], *, save: bool, seed: bool, slow: bool = False
) -> RescoreReport:
    """Grade the records again, and compare the outcomes. They must come newest first."""
    comparison, seeds = OutcomeComparer(), Seeds(config.limits.label_sets)
    previews = {mute: MutePreview(summary=mute.summary) for mute in config.mutes}
    with Grader(config).running() as grader:
        regrader = Regrader(database, grader, Prices(config.prices), slow)
        mutes = Mutes(database, grader.plan.aggregates)
        backfill, in_force = Backfill(database, regrader, mutes), mutes.in_force()
        tool_names = ToolNames(grader.plan.checks)
        for record in records:
            tool_names.add(record.invocation)
            if record.invocation.partial:
                comparison.partial += 1
                continue
            regraded = regrader.regrade(record)
            comparison.add(regraded)
            for mute, preview in previews.items():
                preview.add(mute, record, regraded.results)
            if save:
                backfill.add(regraded)
            if seed:
                seeds.add(regraded, in_force)
        backfill.flush()
    report = comparison.report()
    report.mutes = list(previews.values())
    report.unseen_tools = tool_names.unseen() if report.invocations else []
    if save:
        report.saved, report.not_saved = backfill.saved, backfill.not_saved
    if seed:
        seeds.post(database)
        report.seeded_agents, report.seeded_invocations = seeds.agents, seeds.invocations
    return report
