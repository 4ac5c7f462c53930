"""Decides which checks an invocation gets: those of the config, and those of the test case that it matches."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from tracegrade.config.loading import objectives_in_force, read_config
from tracegrade.config.model import Config, EvaluatorEntry, Objective
from tracegrade.config.scores import check_name
from tracegrade.errors import InputError
from tracegrade.grading.checks import Check, checks_of, in_running_order, make_check
from tracegrade_evals import Aggregate, Case, EvalsetError, Invocation, JudgeEvaluator, Reference, load_cases
from tracegrade_evals.catalog import BUILT_IN
from tracegrade_evals.evalset import ADK_METRICS, CaseIndex, Criterion

_UNSAMPLED = EvaluatorEntry(sample_rate=1)


def load_config(path: Path | None) -> Config:
    """Read a config, and make sure that every evaluator, evalset and objective in it can be used."""
    return read_config(path, validate=lambda config: Plan(config).objectives())


class Plan:
    """The checks that a config and its evalsets ask for. Building it raises InputError for any mistake in them."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.configured = {check.name: check for check in checks_of(config)}
        """The config's own checks by name, in running order."""
        # With evalsets, most traffic matches no case, and a skip on all of it would be noise.
        self._unmatched = [
            check for check in self.configured.values() if not (config.evalsets and check.evaluator.needs_reference)
        ]
        self._case_checks: dict[str, Check] = {}
        try:
            cases = [case for path in config.evalsets for case in load_cases(config.folder / path)]
        except EvalsetError as error:
            raise InputError(f"evalsets: {error}") from error
        self._index = CaseIndex(cases) if cases else None
        for case in cases:
            for turn in range(len(case.turns)):
                self._checks_for_turn(case, turn)
        self.checks = [*self.configured.values(), *self._case_checks.values()]
        """Every check that can run: the config's, then those that its cases add or change."""
        self.names = frozenset(check.name for check in self.checks)
        for name in config.scores:
            try:
                check_name(name, self.names)
            except InputError as error:
                raise InputError(f"scores: {error}") from None
        for index, mute in enumerate(config.mutes):
            if mute.evaluator not in self.names and mute.evaluator not in config.scores:
                raise InputError(f"mutes.{index}: {mute.evaluator} is neither an evaluator that is on nor in `scores`")

    @property
    def aggregates(self) -> dict[str, Aggregate]:
        return {name: check.aggregate for name, check in self.configured.items() if check.aggregate}

    def objectives(self) -> Mapping[str, Objective]:
        """Return the pass-rate objectives. Raises InputError for one whose evaluator is not in the plan."""
        return objectives_in_force(self.config.objectives, {*self.names, *self.config.scores})

    def checks_for(self, invocation: Invocation) -> tuple[Reference | None, Sequence[Check]]:
        """Return the reference that the invocation matches, if any, and its checks in running order."""
        match = self._index.match(invocation) if self._index else None
        # A case that holds pseudonyms is left out: comparing them with live traffic's real values would fail falsely.
        if match is None or match.invocation is not invocation:
            return None, self._unmatched
        reference, checks = match.reference, self._checks_for_turn(match.case, match.turn_index)
        if reference is None:
            return None, [check for check in checks if not check.evaluator.needs_reference]
        # ADK compares with an empty text where a case expects no answer. Live, that would be a false alarm.
        unanswered = reference.final_response is None
        return reference, [check for check in checks if not (unanswered and check.type == "response_match_score")]

    def with_criteria(
        self, case: Case, defaults: Iterable[Criterion], overrides: Iterable[Criterion], ignoring: Collection[str] = ()
    ) -> list[Check]:
        """Merge a case's criteria into the config's checks, and return them all in running order.

        The config's options win over those of `defaults`, and those of `overrides` win over both. The config's
        checks that are named in `ignoring` are left out.
        """
        checks = {name: check for name, check in self.configured.items() if name not in ignoring}
        for criteria, wins in ((defaults, False), (overrides, True)):
            for criterion in criteria:
                checks[criterion.name] = self._merge(checks.get(criterion.name), criterion, wins)
        return in_running_order(list(checks.values()), f"case {case.id}")

    def _checks_for_turn(self, case: Case, turn: int) -> list[Check]:
        return self.with_criteria(
            case, filter(self._can_run, case.criteria), filter(self._can_run, case.checks_for(turn))
        )

    def _can_run(self, criterion: Criterion) -> bool:
        """Say whether a criterion runs on live traffic. A `test_config.json` may name what only ADK can run."""
        if entry := self.config.evaluators.get(criterion.name):
            return entry.enabled
        if self.config.judge is None and issubclass(BUILT_IN.get(criterion.type, object), JudgeEvaluator):
            return False
        return criterion.type in BUILT_IN or not (criterion.type in ADK_METRICS or criterion.adk_function)

    def _merge(self, base: Check | None, criterion: Criterion, criterion_wins: bool) -> Check:
        type_name, options = criterion.type, dict(criterion.options)
        if base and (criterion.type in (criterion.name, base.type) or not criterion_wins):
            type_name = base.type
            options = {**base.options, **options} if criterion_wins else {**options, **base.options}
        key = json.dumps([criterion.name, type_name, options], default=str)
        if key not in self._case_checks:
            entry = base.entry if base else _UNSAMPLED
            check = make_check(self.config, criterion.name, type_name, options, entry, criterion.origin)
            # One version for all cases, or a baseline would be converted whenever the case changed.
            configured = self.configured.get(criterion.name)
            self._case_checks[key] = dataclasses.replace(
                check, version=configured.version if configured else _case_version(check)
            )
        return self._case_checks[key]


def _case_version(check: Check) -> str:
    """Return the version of a check that only cases ask for. It covers the judge and `tools:`, but no options."""
    if isinstance(check.evaluator, JudgeEvaluator):
        return f"case-{check.evaluator._judge_version}"
    return "case" + check.version.removeprefix(check.evaluator.fingerprint)
