"""Describes the configured evaluators to regression detection, and runs the cheap ones on stored invocations."""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade.assembly.sessions import Sessions
from tracegrade.config.model import Where
from tracegrade.grading.grader import Grader
from tracegrade.grading.muting import Mutes
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade_evals import Result, ToolPolicy


class ConfiguredEvaluators:
    """A grader's evaluators, as `regression.rescoring.Evaluators` describes them."""

    def __init__(self, database: Database, grader: Grader) -> None:
        self._grader, self._checks = grader, grader.plan.checks
        self._sessions = Sessions(Invocations(database))
        self.mutes = Mutes(database, grader.plan.aggregates)
        self.versions = {check.name: check.version for check in reversed(self._checks)}
        self.policies = {
            name for name, check in grader.plan.configured.items() if isinstance(check.evaluator, ToolPolicy)
        }

    def scopes(self, name: str) -> Sequence[Where]:
        share = self._grader.plan.config.traces.sample_rate
        entries = [check.entry for check in self._checks if check.name == name]
        return [entry.where or Where() for entry in entries if share * entry.sample_rate]

    def can_rescore(self, name: str) -> bool:
        return name in self.versions and not any(check.name == name for check in self._grader.slow_checks)

    def rescore(self, record: Record) -> Sequence[Result]:
        return self._grader.grade(self._sessions.restore(record), record.results).results
