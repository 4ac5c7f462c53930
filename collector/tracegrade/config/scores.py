"""The `scores` section: how scores from outside map to 0 to 1, and which names they may have."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from tracegrade.errors import InputError

EVALUATOR_NAME = re.compile(r"\w[\w.\-]{0,63}")
OUTSIDE_VERSION = "outside"
"""How the version of every outside score begins."""

_Share = Annotated[float, Field(ge=0, le=1)]
# A watch, and what `train` calls reviewers' labels.
_RESERVED = ("usual_tools", "review")
_USUAL_LABELS = {
    label: value
    for value, labels in (
        (1.0, "up thumbs_up pass true yes good positive correct relevant"),
        (0.0, "down thumbs_down fail false no bad negative incorrect not_relevant"),
    )
    for label in labels.split()
}


def check_name(name: str, evaluators: Collection[str]) -> None:
    """Raise InputError unless a score may have this name beside those evaluators."""
    if not EVALUATOR_NAME.fullmatch(name):
        raise InputError(f"the name {name[:80]!r} must be up to 64 letters, digits, '_', '-' or '.'")
    if name in evaluators or name in _RESERVED:
        owner = "a configured evaluator" if name in evaluators else "tracegrade itself"
        raise InputError(f"the name {name!r} belongs to {owner}; give the score another")


class ScoreSetting(BaseModel):
    """What one name's values mean."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    range: tuple[float, float] = (0.0, 1.0)
    """The worst value, then the best."""
    labels: Annotated[dict[str, _Share], Field(min_length=1)] = _USUAL_LABELS
    threshold: _Share = 0.5

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, value: Any) -> Any:
        return {} if value is None else value

    @field_validator("range")
    @classmethod
    def _has_width(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] == ends[1]:
            raise ValueError("the worst and the best value must differ")
        return ends

    @field_validator("labels", mode="before")
    @classmethod
    def _as_text(cls, labels: Any) -> Any:
        if not isinstance(labels, dict):
            return labels
        # YAML may have read yes or no as a truth value.
        spelt = {("yes" if key else "no"): value for key, value in labels.items() if isinstance(key, bool)}
        return spelt | {str(key).strip().casefold(): value for key, value in labels.items()}

    @property
    def version(self) -> str:
        return f"{OUTSIDE_VERSION}:{self.range[0]:g}:{self.range[1]:g}:{self.threshold:g}"

    def scaled(self, name: str, value: object) -> float:
        """Map a number, a truth value or a label to 0 to 1. Raises InputError for anything else."""
        worst, best = self.range
        if isinstance(value, str):
            if (label := value.strip().casefold()) in self.labels:
                return self.labels[label]
            with contextlib.suppress(ValueError):  # A form gives numbers as text.
                value = float(label)
        if isinstance(value, str):
            raise InputError(f"the label is none of {', '.join(self.labels)}; set scores.{name}.labels in the config")
        if not isinstance(value, int | float):
            raise InputError("score: it must be a number, true or false, or a label")
        if isinstance(value, bool) and {worst, best} != {0, 1}:
            return float(value)
        if not min(worst, best) <= value <= max(worst, best):
            raise InputError(f"the score is not from {worst:g} to {best:g}; set scores.{name}.range in the config")
        return abs((value - worst) / (best - worst))
