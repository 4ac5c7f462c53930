"""Reads a suite, and decides which checks score each turn of its cases and which of them can fail it."""

from __future__ import annotations

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Any

from tracegrade.errors import InputError
from tracegrade.grading.checks import Check
from tracegrade.grading.plan import Plan
from tracegrade.workflows.gate.adk_metric import AdkMetric
from tracegrade.workflows.gate.multi_run import check_rules
from tracegrade_evals import Case, EvalsetError, Reference, load_cases
from tracegrade_evals.catalog import BUILT_IN
from tracegrade_evals.evalset import ADK_METRICS, CRITERIA_FILE, DEFAULT_THRESHOLDS, Criterion, read_checks

Suite = str | os.PathLike[str] | Case | Iterable[Case]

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
_SIMULATOR_METRIC = "per_turn_user_simulator_quality_v1"


def cases_of(suite: Suite, criteria: Mapping[str, Any] | None, drafts: bool) -> dict[str, Case]:
    """Return the cases of a suite, each under a unique name."""
    root = Path(suite) if isinstance(suite, str | os.PathLike) else None
    try:
        given = read_checks(criteria or {}, "criteria")
        if isinstance(suite, str | os.PathLike):
            cases = load_cases(suite, drafts=drafts)
        else:
            cases = [case for case in ([suite] if isinstance(suite, Case) else suite) if drafts or not case.draft]
    except EvalsetError as error:
        raise InputError(str(error)) from error
    if not cases:
        raise InputError(f"{root or 'the suite'}: has no cases" + ", unless you ask for drafts" * (not drafts))
    if for_one_turn := [criterion.origin for criterion in given if criterion.turn]:
        raise InputError(f"{for_one_turn[0]}: criteria are for every turn, and take no `turn`")
    uses = Counter(case.full_id for case in cases)
    named: dict[str, Case] = {}
    for case in cases:
        name = case.full_id
        if uses[name] > 1 and case.path:
            name = f"{(case.path.relative_to(root) if root else case.path).as_posix()}:{case.id}"
        if name in named:
            raise InputError(f"two cases have the id {name!r}")
        named[name] = dataclasses.replace(case, criteria=given) if given else case
    return named


class Role(Enum):
    """What a check's result means for its case."""

    CRITERION = auto()
    """The suite asks for it, so the case also fails if the evidence for it is missing."""
    GUARD = auto()
    """Fails the case by a low score or an error, but never by skipping."""
    ADVICE = auto()
    """Reported, and no more."""


class CasePlan:
    """The checks of one case. Building it raises InputError for a mistake in its criteria, before the agent runs."""

    def __init__(self, plan: Plan, case: Case, runs: int | None) -> None:
        self.case, self._plan = case, plan
        self.runs = runs or case.multi_run.num_runs
        check_rules(case.multi_run, self.runs, f"the {CRITERIA_FILE} of {origin_of(case)}")
        if case.expects_state:
            raise InputError(
                f"{origin_of(case)}: final_session_state cannot be checked, as a run does not show its session's "
                "state; remove it, and expect the tool calls that set the state"
            )
        for turn in range(len(case.turns)):
            self.checks(turn)
        self.adk_metrics = [AdkMetric(each, case) for each in case.criteria if each.adk_function]

    def checks(self, turn: int, service: str | None = None) -> list[tuple[Check, Role]]:
        """Return the checks of a turn in running order, each with its role."""
        defaults, stated = list(self._default_criteria()), list(self._stated_criteria(turn))
        # ADK's default criteria run for any service, but not with the options that the config has for another.
        for_others = {
            each.name
            for each in (*defaults, *stated)
            if each.name in DEFAULT_THRESHOLDS and service and not self._is_configured_for(each.name, service)
        }
        checks = self._plan.with_criteria(self.case, defaults, stated, ignoring=for_others)
        roles = {name: role for name, check in self._plan.configured.items() if (role := self._role(check))}
        roles |= {criterion.name: Role.CRITERION for criterion in (*defaults, *stated)}
        # What an aggregate combines has to run, whether or not it would otherwise.
        parts = [part for each in checks if each.aggregate and each.name in roles for part in each.aggregate.weights]
        roles = dict.fromkeys(parts, Role.ADVICE) | roles
        return [(each, roles[each.name]) for each in checks if each.name in roles and self._can_compare(each, turn)]

    def unchecked_rubrics(self) -> Iterator[str]:
        """Yield the ids of a draft's rubrics that no check covers. The failed run that it came from would pass."""
        for turn, reference in enumerate(self.case.turns):
            if is_blank_draft(self.case, reference):
                checks = [check for check, _ in self.checks(turn)]
                if not any(check.type in _RUBRIC_JUDGES.values() for check in checks):
                    names = {check.name for check in checks}
                    yield from (rubric.id for rubric in reference.rubrics if rubric.id not in names)

    def _is_configured_for(self, name: str, service: str) -> bool:
        check = self._plan.configured.get(name)
        return check is not None and service in (services_of(check) or (service,))

    def _role(self, check: Check) -> Role | None:
        """Return the role of a check of the config that the case does not name. None leaves it out."""
        if check.name in self._plan.config.evaluators:
            return Role.GUARD
        if check.evaluator.needs_reference:
            return None
        if self.case.draft:
            return Role.GUARD
        return None if check.evaluator.slow else Role.ADVICE

    def _default_criteria(self) -> Iterator[Criterion]:
        if self.case.draft and self._plan.config.judge:
            types = {rubric.type for each in self.case.turns for rubric in each.rubrics}
            yield from (Criterion(name, name) for kind, name in _RUBRIC_JUDGES.items() if kind in types)
        if not self.case.criteria:
            yield from _ADK_DEFAULTS

    def _stated_criteria(self, turn: int) -> Iterator[Criterion]:
        for criterion in (*self.case.criteria, *self.case.checks_for(turn)):
            if criterion.adk_function or criterion.type == _SIMULATOR_METRIC:
                continue
            if criterion.type in BUILT_IN or criterion.type not in ADK_METRICS:
                yield criterion
            elif "threshold" in criterion.options:
                raise InputError(f"{criterion.origin}: it is a count and takes no threshold; set limits with `budget`")

    def _can_compare(self, check: Check, turn: int) -> bool:
        """Say whether the turn expects what the check would compare with."""
        reference = reference_of(self.case, turn)
        if reference is None:
            return not check.evaluator.needs_reference
        if check.type in _ANSWER_MATCHES:
            return reference.final_response is not None
        return not (check.evaluator.needs_reference and check.judge is None and is_blank_draft(self.case, reference))


def origin_of(case: Case) -> str:
    return f"case {case.id!r}" + (f" in {case.path}" if case.path else "")


def services_of(check: Check) -> tuple[str, ...]:
    """Return the services that the check's `where` limits it to, if any."""
    return (check.entry.where and check.entry.where.service) or ()


def reference_of(case: Case, turn: int) -> Reference | None:
    return case.turns[turn] if case.scenario is None else None


def is_blank_draft(case: Case, reference: Reference) -> bool:
    """Say whether a draft's turn has had its bad answer and calls left out. That does not mean it expects no calls."""
    return case.draft and reference.final_response is None and not reference.tool_calls
