"""What is to be compared, and the rollups of each side."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from tracegrade.durations import DAY, HOUR
from tracegrade.errors import InputError
from tracegrade.store.filter import Moment
from tracegrade.store.rollups import RETENTION_SECONDS, Period, Rollups
from tracegrade.text import UNKNOWN, printable

_MAX_LISTED = 20
_MOMENT: TypeAdapter[datetime] = TypeAdapter(Moment)
_Words = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)


class Question(BaseModel):
    """The parameters of a comparison. The route, the page and the command share them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    a: str | None = None
    b: str | None = None
    by: Literal["release", "model", "period"] | None = None
    """By default, the first of these that both sides are."""
    service: str | None = None
    environment: str | None = None
    agent: str | None = None
    since: Moment | None = None
    until: Moment | None = None
    fail_on: Annotated[frozenset[Literal["latency", "cost"]], _Words] = frozenset()
    margin: Annotated[float, Field(ge=0, lt=100)] = 0
    """In percentage points of a rate."""
    rise_margin: Annotated[float, Field(ge=0)] = 0
    """In percent of A's latency, tokens or cost."""

    @property
    def labels(self) -> dict[str, str | None]:
        return {"service": self.service, "environment": self.environment, "agent": self.agent}


@dataclass(frozen=True)
class Selection:
    """One side's rollups, and the bounds that they cover."""

    name: str
    since: float
    until: float
    periods: list[Period]


def known(rollups: Rollups, label: str, labels: dict[str, str | None]) -> list[str]:
    """Return the values of a label as a filter spells them, the latest first."""
    return list(dict.fromkeys(name or UNKNOWN for name in rollups.names(label, labels)))


def select(rollups: Rollups, question: Question, now: float) -> tuple[str, Selection, Selection]:
    """Return what the sides are, and each of them. A side with no traffic is an error."""
    if not (question.a and question.b):
        raise InputError("give both a and b: two releases, two models, or two periods such as 14d..7d and 7d..")
    if question.a == question.b:
        raise InputError(f"A and B are both {_quoted(question.a)}; give two that differ")
    if question.since and question.until and question.since >= question.until:
        raise InputError("since must be before until")
    names = question.a, question.b
    by = question.by or _meant(rollups, question, names)
    since = _start(question.since.timestamp(), now) if question.since else 0.0
    until = _end(question.until.timestamp(), now, outwards=True) if question.until else math.inf
    bounds = [_period(name, now) if by == "period" else (since, until) for name in names]
    if by == "period" and max(start for start, _ in bounds) < min(end for _, end in bounds):
        raise InputError("the two periods overlap; end one where the other starts, as in 14d..7d and 7d..")
    sides = []
    for name, (start, end) in zip(names, bounds, strict=True):
        first, last = max(start, since), min(end, until)
        wanted = question.labels | ({} if by == "period" else {by: name})
        periods = rollups.covering(first, last, wanted, now, groups=True) if first < last else []
        if not periods:
            raise InputError(_why_empty(rollups, question, by, name))
        sides.append(Selection(name, first, last, periods))
    return by, sides[0], sides[1]


def _meant(rollups: Rollups, question: Question, names: tuple[str, str]) -> str:
    releases = len({*names} & {*known(rollups, "release", question.labels)})
    if not releases and any(".." in name for name in names):
        return "period"
    models = 0 if releases == 2 else len({*names} & {*known(rollups, "model", question.labels)})
    return "model" if models > releases else "release"


def _period(text: str, now: float) -> tuple[float, float]:
    start, dots, end = text.partition("..")
    try:
        moments = [_MOMENT.validate_python(each).timestamp() if each else None for each in (start, end)]
    except ValidationError:
        dots = ""
    if not dots:
        raise InputError(f"{_quoted(text)} is not a period; give FROM..TO, such as 14d..7d, 7d.. or 2026-03-01..24h")
    first = 0.0 if moments[0] is None else _start(moments[0], now)
    last = math.inf if moments[1] is None else _end(moments[1], now, outwards=False)
    if first >= last:
        raise InputError(
            f"the period {_quoted(text)} is empty; put its earlier end first, and make it at least an hour long "
            "(a day, if it is over 13 days ago)"
        )
    return first, last


def _start(moment: float, now: float) -> float:
    """Round down to the hour or, where hours have expired, to the day. The oldest hour may just have gone."""
    hour, oldest = moment // HOUR * HOUR, now - RETENTION_SECONDS[HOUR]
    return max(0.0, hour if hour >= oldest else hour + HOUR if hour + HOUR >= oldest else moment // DAY * DAY)


def _end(moment: float, now: float, *, outwards: bool) -> float:
    """Round to the hour if all that day's hours are kept, and otherwise to the day."""
    if moment >= now:
        return math.inf
    unit = HOUR if moment // DAY * DAY >= now - RETENTION_SECONDS[HOUR] else DAY
    return (math.ceil if outwards else math.floor)(moment / unit) * unit


def _why_empty(rollups: Rollups, question: Question, by: str, name: str) -> str:
    chosen: dict[str, str | None] = {}
    for label, value in [*question.labels.items(), *([] if by == "period" else [(by, name)])]:
        if not value:
            continue
        if not (names := known(rollups, label, chosen)):
            return "nothing has been graded yet, so there is nothing to compare"
        if value not in names:
            within = "".join(f" in {key} {_quoted(each or '')}" for key, each in chosen.items())
            more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
            listed = ", ".join(map(_quoted, names[:_MAX_LISTED])) + more
            return f"no {label} {_quoted(value)} is known{within}; the known ones are {listed}"
        chosen[label] = value
    return f"{by} {_quoted(name)} had no traffic{' between since and until' * bool(question.since or question.until)}"


def _quoted(name: str) -> str:
    return f'"{printable(name[:100])}"'
