"""Reports whether the `learned` evaluators still agree with their labels."""

from __future__ import annotations

from tracegrade.config import Config
from tracegrade.errors import InputError
from tracegrade.store.database import Database
from tracegrade.workflows.doctor.report import DoctorReport, Finding
from tracegrade.workflows.train.agreement import agreements


def check_learned(database: Database, config: Config, report: DoctorReport) -> None:
    try:
        report.learned = list(agreements(database, config))
    except InputError as error:
        fix = "Restore the file, or train it again. A worker that restarts cannot do without it."
        report.findings.append(Finding("unreadable_model", "problem", str(error), fix))
    for each in report.learned:
        if each.fallen:
            fix = f"Run tracegrade train --from {each.source} again, with --since if the traffic has changed."
            report.findings.append(Finding("stale_model", "problem", each.summary, fix))
