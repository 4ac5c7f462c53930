"""Which stored invocations are wanted. The API, the page and the commands share it."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tracegrade_evals import Outcome

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _moment(value: object) -> object:
    try:
        if isinstance(value, str):
            if age := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", value.strip()):
                return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
            day, end_of_day, rest = value.strip().partition("T24:00")
            if end_of_day:
                value = datetime.fromisoformat(f"{day}T00:00{rest}") + timedelta(days=1)
            else:
                value = datetime.fromisoformat(day)
    except (ValueError, OverflowError):
        raise ValueError("give an age such as 30m, 24h or 7d, or a time such as 2026-03-01T09:00Z") from None
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and not value.tzinfo else value


def _trace_id(value: object) -> object:
    if isinstance(value, str) and not re.fullmatch("[0-9a-fA-F]{32}", value := value.strip()):
        raise ValueError("a trace id is 32 hex digits")
    return value


def _attributes(value: object) -> object:
    pairs = [value] if isinstance(value, str) else value
    if isinstance(pairs, list | tuple) and any(
        isinstance(each, str) and not all(each.partition("=")) for each in pairs
    ):
        raise ValueError("give KEY=VALUE, such as tenant=north")
    return pairs or None


def _kinds(value: object) -> object:
    if isinstance(value, str) and not re.fullmatch("[0-9]{1,9}(,[0-9]{1,9}){0,19}", value):
        raise ValueError("give the id of a kind of request from the agent's page, such as 3, or several, such as 3,7")
    return value


Moment = Annotated[datetime, BeforeValidator(_moment)]


class Filter(BaseModel):
    """Every field that is set must match. `evaluator` and `outcome` together mean that evaluator's outcome."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    service: str | None = None
    environment: str | None = None
    agent: str | None = None
    version: str | None = None
    release: str | None = None
    """The version or, without one, `MODEL@FINGERPRINT`."""
    model: str | None = None
    user_id: str | None = None
    attribute: Annotated[Annotated[tuple[str, ...], Field(max_length=20)] | None, BeforeValidator(_attributes)] = None
    """One `KEY=VALUE`, or several that must all match."""
    session_id: str | None = None
    trace_id: Annotated[str, BeforeValidator(_trace_id)] | None = None
    evaluator: str | None = None
    outcome: Outcome | None = None
    code: str | None = None
    """Of a failure."""
    failure: str | None = None
    """A kind of failure, as `EVALUATOR~CODE~TOOL`, or the id of one group of that kind."""
    kind: Annotated[str, BeforeValidator(_kinds)] | None = None
    """The ids of some of one agent's kinds of request, with commas between."""
    tool: str | None = None
    since: Moment | None = None
    until: Moment | None = None
    text: Annotated[str, Field(max_length=1000)] | None = None
    partial: bool | None = None
    min_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    min_cost: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """In US dollars."""
    muted: Annotated[str, Field(pattern="^(any|[0-9a-f]{10})$")] | None = None
    """A mute's id, or `any`."""
    marked: Literal["right", "wrong"] | None = None
    review: Literal["good", "bad", "any", "none"] | None = None
