"""Checks scores from outside, whether posted as JSON or sent as evaluation events, and commits them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from tracegrade.config import Config
from tracegrade.config.scores import ScoreSetting, check_name
from tracegrade.errors import InputError
from tracegrade.ingest.otlp.spans import SpanEvent
from tracegrade.store.database import Database
from tracegrade.store.outside_scores import MAX_NAMES, OutsideScores, SentScore
from tracegrade.store.record import Rating
from tracegrade.store.schema import key_of
from tracegrade_evals.validation import describe_errors

_MAX_COMMENT = 2000
# Enough beyond the cut for a sensitive value that straddles it to be recognised.
_MAX_MASKED = 10 * _MAX_COMMENT
_SESSION = "gen_ai.conversation.id"
_DIGITS = {"trace_id": 32, "invocation_id": 48}


class _Item(BaseModel):
    """One score as it is posted."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str
    score: Any
    reason: str | None = None
    id: str | None = None
    trace_id: str | None = None
    invocation_id: str | None = None
    session_id: str | None = Field(default=None, max_length=1000)
    service: str | None = Field(default=None, max_length=1000)

    @field_validator("trace_id", "invocation_id")
    @classmethod
    def _hex(cls, value: str | None, info: ValidationInfo) -> str | None:
        digits = _DIGITS[info.field_name or ""]
        if value and not (re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", value) and value[:32].strip("0")):
            raise ValueError(f"it must be {digits} hex digits, and not all zeros")
        return value

    @model_validator(mode="after")
    def _has_target(self) -> Self:
        if not (self.invocation_id or self.trace_id or self.session_id):
            raise ValueError("it names no trace_id, invocation_id or session_id")
        return self


class ScoreIntake:
    """Maps scores to 0 to 1, masks their comments and stores them. A bad one is refused, and spoils no other.

    `evaluators` are the names that the config has taken. `mask` takes a text and the attribute that it stands for.
    """

    def __init__(
        self, database: Database, config: Config, evaluators: Collection[str], mask: Callable[[str, str], str]
    ) -> None:
        self._queue, self._config, self._evaluators, self._mask = OutsideScores(database), config, evaluators, mask

    def add(self, items: Sequence[object], now: float, times: Sequence[float] = ()) -> dict[int, str]:
        """Commit the good items, given at `times` or else now. Returns why each other was refused, by its index."""
        good, refused = {}, {}
        for index, item in enumerate(items):
            try:
                good[index] = self._read(_Item.model_validate(item), times[index] if times else now)
            except ValidationError as error:
                refused[index] = describe_errors(error, _Item.model_fields)
            except InputError as error:
                refused[index] = str(error)
        # A conversation's last turn is often still on its way when the user rates it.
        wait = 2 * self._config.traces.grace_seconds
        left_out = self._queue.add(list(good.values()), now, wait, self._config.scores) if good else set()
        for index, each in good.items():
            if (name := each.rating.name) in left_out:
                refused[index] = f"{MAX_NAMES} other names are in use; list {name!r} under `scores` in the config"
        return dict(sorted(refused.items()))

    def add_events(self, events: Sequence[tuple[bytes, SpanEvent]], now: float) -> list[str]:
        """Commit evaluation events, each given with its trace id. Returns the cause of each refusal."""
        # An event's own time orders it, so that a delayed retry cannot undo a later change.
        times = [min(event.time / 1e9, now) or now for _, event in events]
        return list(self.add([_item_of(*each) for each in events], now, times).values())

    def _read(self, item: _Item, at: float) -> SentScore:
        check_name(item.name, self._evaluators)
        value = self._config.scores.get(item.name, ScoreSetting()).scaled(item.name, item.score)
        comment = self._mask((item.reason or "").strip()[:_MAX_MASKED], "")
        comment = comment if len(comment) <= _MAX_COMMENT else f"{comment[: _MAX_COMMENT - 1]}…"
        rating = Rating(item.name, key_of((item.id or "").encode()), value, at, comment or None)
        if ids := bytes.fromhex(item.invocation_id or item.trace_id or ""):
            return SentScore(rating, ids[:16], ids[16:], service=item.service or "")
        # It is masked as it is in the spans, or it would not match.
        return SentScore(rating, session_id=self._mask(item.session_id or "", _SESSION), service=item.service or "")


def _item_of(trace_id: bytes, event: SpanEvent) -> dict[str, object]:
    get = event.attributes.get
    value, label = get("gen_ai.evaluation.score.value"), get("gen_ai.evaluation.score.label")
    in_span = len(event.span_id) == 16 and event.span_id.strip("0")
    item = {
        "name": get("gen_ai.evaluation.name"),
        "score": label if value is None else value,
        "reason": get("gen_ai.evaluation.explanation"),
        "id": get("tracegrade.score.id"),
        "trace_id": trace_id.hex(),
        "invocation_id": trace_id.hex() + event.span_id if trace_id and in_span else None,
        "session_id": get(_SESSION),
    }
    return {key: value for key, value in item.items() if value is not None}
