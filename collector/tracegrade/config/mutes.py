"""A mute: a kind of failure that is a false alarm. The config, the API and the page all state one this way."""

from __future__ import annotations

import hashlib
import json
from functools import cached_property
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from tracegrade.config.scores import EVALUATOR_NAME
from tracegrade.failures.marks import MAX_NAME_LENGTH, chooses, failure_mark
from tracegrade.text import UNKNOWN
from tracegrade_evals import Invocation, Result
from tracegrade_evals.faults import Fault, faults_of
from tracegrade_evals.patterns import Pattern, search

MAX_MUTES = 200

_Name = Annotated[str, Field(min_length=1, max_length=256)]


def tools_at_fault(invocation: Invocation, fault: Fault) -> set[str]:
    """Return the tools whose calls the fault points to."""
    return {call.name for index, call in enumerate(invocation.tool_calls) if index in fault.calls}


class Mute(BaseModel):
    """Chooses failures of one evaluator. Each key that is set must match."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    evaluator: str
    code: _Name | None = None
    tool: _Name | None = None
    """The only tool that the evidence points to, so that a failure of another tool too still counts."""
    pattern: Annotated[Pattern, Field(min_length=1, max_length=1000)] | None = None
    """Searched for in the reason."""
    failure: Annotated[str, Field(pattern="~.*~", max_length=1000)] | None = None
    """The id of a group of failures."""
    service: _Name | None = None
    agent: _Name | None = None
    note: Annotated[str, Field(max_length=1000)] | None = None

    @field_validator("evaluator")
    @classmethod
    def _can_be_muted(cls, name: str) -> str:
        if name == "usual_tools":
            raise ValueError("usual_tools is a watch; accept its regression, or list it in regressions.ignore")
        if not EVALUATOR_NAME.fullmatch(name):
            raise ValueError(f"{name[:80]!r} is not an evaluator's name")
        return name

    @model_validator(mode="after")
    def _names_a_kind(self) -> Self:
        if not (self.code or self.tool or self.pattern or self.failure):
            raise ValueError("a mute needs a code, a tool or a pattern; to silence a whole evaluator, switch it off")
        return self

    @cached_property
    def id(self) -> str:
        """Equal for mutes that match the same failures."""
        rule = json.dumps(self.model_dump(exclude={"note"}, exclude_none=True), sort_keys=True)
        return hashlib.blake2b(rule.encode(), digest_size=5).hexdigest()

    @property
    def summary(self) -> str:
        keys = self.model_dump(exclude={"evaluator", "note"}, exclude_none=True)
        return f"{self.evaluator} with {', '.join(f'{key} {value}' for key, value in keys.items())}"

    def covers(self, service: str | None, agent: str | None) -> bool:
        return self.service in (None, (service or UNKNOWN)[:256]) and self.agent in (None, (agent or UNKNOWN)[:256])

    def matches(self, invocation: Invocation, result: Result) -> bool:
        """Say whether the result, as its evaluator gave it, is a failure with only such faults."""
        return (
            result.evaluator == self.evaluator
            and result.as_graded.failed
            and all(self.matches_fault(invocation, fault) for fault in faults_of(result))
        )

    def matches_fault(self, invocation: Invocation, fault: Fault) -> bool:
        return (
            self.covers(invocation.service, invocation.agent)
            and self.code in (None, fault.code)
            and (self.tool is None or tools_at_fault(invocation, fault) == {self.tool})
            and (self.pattern is None or search(self.pattern, fault.reason) is not None)
            and (self.failure is None or chooses(self.failure, self._mark(invocation, fault)))
        )

    def _mark(self, invocation: Invocation, fault: Fault) -> str:
        tools = tools_at_fault(invocation, fault)
        tool = tools.pop()[:MAX_NAME_LENGTH] if len(tools) == 1 else None
        return failure_mark((self.evaluator, fault.code, tool), fault.reason)
