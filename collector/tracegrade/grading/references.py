"""The test cases that a config names, and the checks that each of their turns gets."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence

from tracegrade.config.model import Config, EvaluatorEntry
from tracegrade.errors import InputError
from tracegrade.grading.checks import Check, in_running_order, make_check
from tracegrade_evals import Case, EvalsetError, Invocation, Reference, load_cases
from tracegrade_evals.catalog import BUILT_IN
from tracegrade_evals.evalset import ADK_METRICS, CaseIndex, Criterion
from tracegrade_evals.judge.evaluator import JudgeEvaluator

_ALWAYS = EvaluatorEntry(sample_rate=1)


class References:
    def __init__(self, config: Config, checks: Sequence[Check]) -> None:
        """Raises InputError for any fault in the evalsets, so that none is met later."""
        self._config = config
        self._checks = {check.name: check for check in checks}
        self._made: dict[str, Check] = {}
        try:
            cases = [case for path in config.evalsets for case in load_cases(config.folder / path)]
        except EvalsetError as error:
            raise InputError(f"evalsets: {error}") from error
        self._index = CaseIndex(cases)
        for case in cases:
            for turn in range(len(case.turns)):
                self._checks_for(case, turn)

    @property
    def evaluator_names(self) -> set[str]:
        """Those of the config, and those that only a case asks for."""
        return {*self._checks, *(check.name for check in self._made.values())}

    @property
    def checks(self) -> Sequence[Check]:
        """Those that cases and their folders add or change."""
        return list(self._made.values())

    def match(self, invocation: Invocation) -> tuple[Reference | None, Sequence[Check]] | None:
        """Return the reference that the invocation matches, and all the checks that it then gets."""
        match = self._index.match(invocation)
        if match is None:
            return None
        if match.invocation is not invocation:
            # The case holds stand-ins where live traffic has the real values, so a comparison would fail falsely.
            return None
        reference, checks = match.reference, self._checks_for(match.case, match.turn_index)
        if reference is None:
            return None, [check for check in checks if not check.evaluator.needs_reference]
        # ADK compares with an empty text where a case expects no answer. Live, that would be a false alarm.
        unanswered = reference.final_response is None
        return reference, [check for check in checks if not (unanswered and check.type == "response_match_score")]

    def _checks_for(self, case: Case, turn: int) -> list[Check]:
        """A case's own settings win over the config's, and those over its folder's."""
        checks = dict(self._checks)
        for criteria, overrides in ((case.criteria, False), (case.checks_for(turn), True)):
            for criterion in filter(self._runs_here, criteria):
                checks[criterion.name] = self.merged(checks.get(criterion.name), criterion, overrides)
        return in_running_order(list(checks.values()), f"case {case.id}")

    def _runs_here(self, criterion: Criterion) -> bool:
        """A `test_config.json` is shared with ADK, and may name what only ADK can run."""
        if entry := self._config.evaluators.get(criterion.name):
            return entry.enabled
        if self._config.judge is None and issubclass(BUILT_IN.get(criterion.type, object), JudgeEvaluator):
            return False
        return criterion.type in BUILT_IN or not (criterion.type in ADK_METRICS or criterion.adk_function)

    def merged(self, base: Check | None, criterion: Criterion, overrides: bool) -> Check:
        type_name, options = criterion.type, dict(criterion.options)
        if base and (criterion.type in (criterion.name, base.type) or not overrides):
            type_name = base.type
            options = {**base.options, **options} if overrides else {**options, **base.options}
        key = json.dumps([criterion.name, type_name, options], default=str)
        if key not in self._made:
            entry = base.entry if base else _ALWAYS
            check = make_check(self._config, criterion.name, type_name, options, entry, criterion.origin)
            # One version for all cases, or a baseline would start afresh whenever the case changed.
            configured = self._checks.get(criterion.name)
            self._made[key] = dataclasses.replace(
                check, version=configured.version if configured else _case_version(check)
            )
        return self._made[key]


def _case_version(check: Check) -> str:
    """Leaves out the options, which vary by case, but not who judges."""
    return f"case-{check.evaluator._judge_version}" if isinstance(check.evaluator, JudgeEvaluator) else "case"
