"""Finds the names in policies that no traffic bears out. A misspelt name makes a rule that never applies."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

import msgspec

from tracegrade.grading.checks import Check
from tracegrade_evals import Invocation, ToolPolicy

_MAX_NAMES = 10_000


class UnseenTool(msgspec.Struct):
    """A name in a policy that no invocation called or declared."""

    evaluator: str
    name: str
    nearest: str | None


class ToolNames:
    """Strikes off each policy's names as invocations show them."""

    def __init__(self, checks: Iterable[Check]) -> None:
        self._unseen = {
            check.name: (check.evaluator, set(check.evaluator.tool_names))
            for check in checks
            if isinstance(check.evaluator, ToolPolicy)
        }
        self._seen: set[str] = set()

    def add(self, invocation: Invocation) -> None:
        for policy, names in self._unseen.values():
            names -= {name for name in names if policy.occurs_in(name, invocation)}
        if len(self._seen) < _MAX_NAMES:
            self._seen.update(call.name for call in invocation.tool_calls)
            self._seen.update(tool.name for agent in invocation.agents for tool in agent.tools or ())
            self._seen.update(agent.name for agent in invocation.agents if agent.name)

    def unseen(self) -> list[UnseenTool]:
        by_lower_case = {name.lower(): name for name in sorted(self._seen)}
        found = []
        for evaluator, (_, names) in self._unseen.items():
            for name in sorted(names):
                close = difflib.get_close_matches(name.lower(), by_lower_case, 1)
                found.append(UnseenTool(evaluator, name, by_lower_case[close[0]] if close else None))
        return found
