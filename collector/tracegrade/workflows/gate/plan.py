"""Decides which evaluators score each turn of a case, and which of them can fail it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from tracegrade.config import Config
from tracegrade.errors import InputError
from tracegrade.grading.checks import Check, checks_of, in_running_order
from tracegrade.grading.references import References
from tracegrade.workflows.gate.adk_metric import AdkMetric
from tracegrade_evals import Case, Reference
from tracegrade_evals.catalog import BUILT_IN
from tracegrade_evals.evalset import ADK_METRICS, DEFAULT_THRESHOLDS, Criterion

_ADK_DEFAULTS = tuple(
    Criterion(name, name, {"threshold": threshold}, "the default criteria")
    for name, threshold in DEFAULT_THRESHOLDS.items()
)
_ANSWER_MATCHES = ("response_match_score", "final_response_match_v2")
_RUBRIC_JUDGES = {
    "FINAL_RESPONSE_QUALITY": "rubric_based_final_response_quality_v1",
    "TOOL_USE_QUALITY": "rubric_based_tool_use_quality_v1",
    "TRAJECTORY_QUALITY": "rubric_based_multi_turn_trajectory_quality_v1",
}
_GRADES_THE_SIMULATOR = "per_turn_user_simulator_quality_v1"


class Role(Enum):
    CRITERION = auto()
    """The suite asks for it, so the case also fails if the evidence for it is missing."""
    GUARD = auto()
    """Fails the case by a low score or an error, but never by skipping."""
    ADVICE = auto()
    """Reported, and no more."""


class Planned(NamedTuple):
    check: Check
    role: Role


@dataclass(frozen=True)
class Plan:
    case: Case
    adk_metrics: Sequence[AdkMetric]
    planner: Planner

    def checks(self, turn: int) -> list[Planned]:
        return self.planner.checks(self.case, turn)

    def unchecked_rubrics(self) -> Iterator[str]:
        """Yield the faults of a draft that nothing would look for, so that the very run it came from would pass."""
        for turn, reference in enumerate(self.case.turns):
            if is_blank_draft(self.case, reference):
                checks = [check for check, _ in self.checks(turn)]
                if not any(check.type in _RUBRIC_JUDGES.values() for check in checks):
                    names = {check.name for check in checks}
                    yield from (rubric.id for rubric in reference.rubrics if rubric.id not in names)


class Planner:
    def __init__(self, config: Config) -> None:
        # The suite takes the place of the config's own evalsets.
        self._config = config.model_copy(update={"evalsets": ()})
        self._configured = checks_of(config)
        self._references = References(self._config, self._configured)

    def plan(self, case: Case) -> Plan:
        """Raises InputError for any fault in the case's criteria, so that none is met after the agent has run."""
        for turn in range(len(case.turns)):
            self.checks(case, turn)
        return Plan(case, [AdkMetric(each, case) for each in case.criteria if each.adk_function], self)

    def checks(self, case: Case, turn: int) -> list[Planned]:
        checks = {check.name: check for check in self._configured}
        roles = {name: role for name, check in checks.items() if (role := self._role(check, case))}
        for criterion, overrides in self._criteria(case, turn):
            checks[criterion.name] = self._references.merged(checks.get(criterion.name), criterion, overrides)
            roles[criterion.name] = Role.CRITERION
        # What an aggregate combines has to run, whether or not it would otherwise.
        for name in list(roles):
            for part in getattr(checks[name].evaluator, "weights", ()):
                roles.setdefault(part, Role.ADVICE)
        reference = reference_of(case, turn)
        return [
            Planned(check, roles[check.name])
            for check in in_running_order(list(checks.values()), f"case {case.id}")
            if check.name in roles and _has_something_to_compare(check, case, reference)
        ]

    def _role(self, check: Check, case: Case) -> Role | None:
        if check.name in self._config.evaluators:
            return Role.GUARD
        if check.evaluator.needs_reference:
            return None
        if case.draft:
            return Role.GUARD
        return None if check.evaluator.slow else Role.ADVICE

    def _criteria(self, case: Case, turn: int) -> Iterator[tuple[Criterion, bool]]:
        """Yield each, and whether its settings win over the config's."""
        if case.draft and self._config.judge:
            types = {rubric.type for each in case.turns for rubric in each.rubrics}
            yield from ((Criterion(name, name), False) for kind, name in _RUBRIC_JUDGES.items() if kind in types)
        if not case.criteria:
            yield from ((criterion, False) for criterion in _ADK_DEFAULTS)
        for criterion in (*case.criteria, *case.checks_for(turn)):
            if criterion.adk_function or criterion.type == _GRADES_THE_SIMULATOR:
                continue
            if criterion.type in BUILT_IN or criterion.type not in ADK_METRICS:
                yield criterion, True
            elif "threshold" in criterion.options:
                raise InputError(f"{criterion.origin}: it is a count and takes no threshold; set limits with `budget`")


def reference_of(case: Case, turn: int) -> Reference | None:
    return case.turns[turn] if case.scenario is None else None


def is_blank_draft(case: Case, reference: Reference) -> bool:
    """A draft leaves out the bad answer and calls. That does not mean that it expects no calls."""
    return case.draft and reference.final_response is None and not reference.tool_calls


def _has_something_to_compare(check: Check, case: Case, reference: Reference | None) -> bool:
    if reference is None:
        return not check.evaluator.needs_reference
    if check.type in _ANSWER_MATCHES:
        return reference.final_response is not None
    return not (check.evaluator.needs_reference and check.judge is None and is_blank_draft(case, reference))
