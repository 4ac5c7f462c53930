"""A test case, and how it is to be scored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from tracegrade_evals.evalset.schema import MultiRunConfig
from tracegrade_evals.invocation import Reference, Rubric

ADK_METRICS = frozenset(
    {
        "final_response_match_v2",
        "hallucinations_v1",
        "inference_call_count_v1",
        "invocation_duration_v1",
        "multi_turn_task_success_v1",
        "multi_turn_tool_use_quality_v1",
        "multi_turn_trajectory_quality_v1",
        "per_turn_user_simulator_quality_v1",
        "response_evaluation_score",
        "response_match_score",
        "rubric_based_final_response_quality_v1",
        "rubric_based_multi_turn_trajectory_quality_v1",
        "rubric_based_tool_use_quality_v1",
        "safety_v1",
        "token_usage_v1",
        "tool_call_count_v1",
        "tool_parameter_match",
        "tool_trajectory_avg_score",
    }
)
DEFAULT_THRESHOLDS = {"tool_trajectory_avg_score": 1.0, "response_match_score": 0.8}
"""The criteria of a suite that states none, as in ADK."""
# Checks whose options say how to compare, not what to expect, and which therefore apply to every turn.
_COMPARISONS = ADK_METRICS | {"trajectory_overlap"}
_HOW_TO_COMPARE = frozenset({"threshold", "case_sensitive", "mode", "unit", "max_ratio", "must_succeed"})


@dataclass(frozen=True)
class Criterion:
    """An evaluator and its options, not yet resolved. `origin` is the file and field, for error messages."""

    name: str
    type: str
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    origin: str = field(default="", compare=False)
    _: KW_ONLY
    turn: int | Literal["all"] | None = None
    """Counted from 1. By default a check with fixed settings is for the last turn, and any other for all."""
    adk_function: bool = False
    """`type` is `module:function`, and the function has the signature of ADK's custom metrics."""

    @property
    def has_fixed_settings(self) -> bool:
        return self.type not in _COMPARISONS and not _HOW_TO_COMPARE.issuperset(self.options)


@dataclass(frozen=True)
class Case:
    """A conversation, and what is expected of each turn."""

    id: str
    turns: tuple[Reference, ...]
    _: KW_ONLY
    set_id: str | None = None
    path: Path | None = None
    criteria: tuple[Criterion, ...] = ()
    """From the suite's `test_config.json`."""
    checks: tuple[Criterion, ...] = ()
    """The case's own."""
    rubrics: tuple[Rubric, ...] = ()
    """For the whole case. Each turn's `rubrics` include them."""
    scenario: str | None = None
    """The plan of a simulated user. Such a case has only its opening prompt, and no expected answer or calls."""
    draft: bool = False
    trace_ids: tuple[str, ...] = ()
    """The traces that it was made from."""
    multi_run: MultiRunConfig = field(default_factory=MultiRunConfig, hash=False)
    """From the suite's `test_config.json`."""
    session_input: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The session that it starts in: any of `app_name`, `user_id`, `session_id`, `state` and `events`."""
    expects_state: bool = False
    """It states a `final_session_state`."""
    text_only: bool = True
    """False if a user's message holds more than its `user_text`, such as an image."""

    def __post_init__(self) -> None:
        if not self.turns:
            raise ValueError(f"the case {self.id!r} has no turns")
        for check in self.checks:
            if self.scenario is not None and check.turn is None and check.has_fixed_settings:
                raise ValueError(f"the check {check.name!r} needs a `turn`, as a scenario has no known last turn")
            if self.scenario is None and isinstance(check.turn, int) and not 1 <= check.turn <= len(self.turns):
                raise ValueError(
                    f"the check {check.name!r} is for turn {check.turn}, but turns run from 1 to {len(self.turns)}"
                )
        # Finish construction: give each turn the case's id and rubrics, and accept lists for the tuples.
        turns = tuple(
            replace(turn, case_id=self.id, rubrics=tuple(dict.fromkeys((*turn.rubrics, *self.rubrics))))
            for turn in self.turns
        )
        object.__setattr__(self, "turns", turns)
        for name in ("criteria", "checks", "rubrics", "trace_ids"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def full_id(self) -> str:
        return f"{self.set_id}:{self.id}" if self.set_id else self.id

    def checks_for(self, turn_index: int) -> tuple[Criterion, ...]:
        """Return the case's own checks for that turn, counted from 0."""
        return tuple(
            check
            for check in self.checks
            if (check.turn or (len(self.turns) if check.has_fixed_settings else "all")) in ("all", turn_index + 1)
        )
