"""Runs cases by calling an agent function, and reads what it returns."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import inspect
import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pydantic_core import to_json

from tracegrade.assembly.stored_turns import as_turn
from tracegrade.errors import InputError
from tracegrade.workflows.gate.caller import Caller, CallError
from tracegrade.workflows.gate.plan import CasePlan, origin_of
from tracegrade.workflows.gate.runs import Run
from tracegrade_evals import Case, Invocation, ToolCall
from tracegrade_evals.reference import HANDOFF_TOOL

_ANSWER = ("answer", "final_response", "response", "output", "content", "text")
_CALLS = ("tool_calls", "tool_uses", "calls", "tools")
_NAME = ("name", "tool_name", "tool")
_ARGS = ("args", "arguments", "tool_input", "input")
_RESULT = ("result", "response", "output")
_ABSENT = object()


def read_reply(reply: object) -> Invocation:
    """Convert what the agent returned to an invocation. A ValueError's message continues "the agent ..."."""
    if isinstance(reply, Invocation):
        return reply
    if isinstance(reply, str):
        answer, calls = reply, None
    elif isinstance(reply, tuple | list) and len(reply) == 2:
        answer, calls = reply
    else:
        answer, calls = _field(reply, _ANSWER, _ABSENT), _field(reply, _CALLS)
    if answer is _ABSENT:
        raise ValueError(
            f"returned {type(reply).__name__}; return the answer, (answer, tool_calls), or a dict with those two keys"
        )
    if not isinstance(calls, list | tuple | None):
        raise ValueError(f"returned its tool calls as {type(calls).__name__}, not as a list")
    if not isinstance(answer, str | None):
        answer = json.dumps(_as_json(answer), ensure_ascii=False)
    return Invocation(final_response=_storable(answer or ""), tool_calls=tuple(map(_call, calls or ())))


def _call(given: Any) -> ToolCall:
    if isinstance(given, ToolCall):
        return dataclasses.replace(given, args=_arguments(given.args), result=_as_json(given.result))
    if isinstance(given, str):
        given = {"name": given}
    elif isinstance(given, tuple | list):
        given = dict(zip(("name", "args", "result"), given, strict=False))
    request = _field(given, ("function",)) or given
    name = _field(request, _NAME)
    if not (name and isinstance(name, str)):
        raise ValueError("returned a tool call with no `name`")
    return ToolCall(
        _storable(name),
        _arguments(_field(request, _ARGS)),
        _as_json(_field(given, _RESULT)),
        error=bool(_field(given, ("error",))),
        delegation=name == HANDOFF_TOOL,
    )


def _arguments(given: object) -> Any:
    if isinstance(given, str):
        with contextlib.suppress(ValueError):
            given = json.loads(given or "{}")
    return {} if given is None else _as_json(given)


def _field(holder: object, names: tuple[str, ...], default: Any = None) -> Any:
    for name in names:
        value = holder.get(name, _ABSENT) if isinstance(holder, Mapping) else getattr(holder, name, _ABSENT)
        if value is not _ABSENT:
            return value
    return default


def _as_json(value: object) -> Any:
    """Copy it as a trace would carry it, so that a tuple equals the case's list and a date its text."""
    try:
        return json.loads(to_json(value, fallback=lambda v: dict(v) if isinstance(v, Mapping) else str(v)))
    except ValueError as error:
        raise ValueError(f"returned a value that is not JSON: {error}") from error


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


_OPTIONAL_PARAMETERS = ("history", "session_id", "session_input")


def _in_new_sessions(case: Case) -> Case:
    """Drop the case's fixed session id, as ADK does, so that no run continues the one before."""
    return dataclasses.replace(case, session_input={k: v for k, v in case.session_input.items() if k != "session_id"})


class AgentFunction:
    """A user's agent function, which is called with each prompt of a case in turn."""

    def __init__(self, agent: Callable[..., Any], caller: Caller, service: str | None) -> None:
        self._agent, self._caller, self._service = agent, caller, service
        try:
            signature = inspect.signature(agent)
            self._asked = [name for name in _OPTIONAL_PARAMETERS if name in signature.parameters]
            signature.bind("", **dict.fromkeys(self._asked))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the agent must take a prompt, and may take `history`, `session_id` and `session_input`: {error}"
            ) from None

    def run_all(self, plans: Sequence[CasePlan]) -> list[list[Run]]:
        """Return each case's runs. Every case is checked before any tool runs."""
        cases = [(plan.case if plan.runs == 1 else _in_new_sessions(plan.case), plan.runs) for plan in plans]
        for case, _ in cases:
            self._check(case)
        return [[self._run(case) for _ in range(runs) if case.scenario is None] for case, runs in cases]

    def _check(self, case: Case) -> None:
        """Raise InputError if the function cannot be given all that the case gives an agent."""
        if case.scenario is not None:
            return
        if not case.text_only:
            raise InputError(
                f"{origin_of(case)}: a user's message holds more than text, and an agent function gets only text; "
                "run it with `adk eval` and gate its traces"
            )
        needed = [key for key in ("state", "events", "session_id") if case.session_input.get(key)]
        if needed and "session_input" not in self._asked:
            raise InputError(
                f"{origin_of(case)}: its session_input sets {' and '.join(needed)}; give the agent function a "
                "`session_input` parameter, and start the session from it"
            )

    def _run(self, case: Case) -> Run:
        run, session_id = Run(), uuid.uuid4().hex
        # A copy for each run, as agents change their state.
        session_input: dict[str, Any] = copy.deepcopy({"state": {}, "events": [], **case.session_input})
        for index, turn in enumerate(case.turns):
            earlier = tuple(map(as_turn, run.turns.values()))
            history = [
                {"role": role, "content": text or ""}
                for each in earlier
                for role, text in (("user", each.user_text), ("assistant", each.final_response))
            ]
            offered = {"history": history, "session_id": session_id, "session_input": session_input}
            call = partial(self._agent, turn.user_text or "", **{name: offered[name] for name in self._asked})
            started_at = datetime.now(UTC)
            try:
                reply = read_reply(self._caller.call(call))
            except (CallError, ValueError) as error:
                run.failure = f"turn {index + 1}: the agent {error}"
                break
            run.turns[index] = dataclasses.replace(
                reply,
                user_text=turn.user_text,
                history=earlier,
                session_id=session_id,
                user_id=reply.user_id or case.session_input.get("user_id"),
                service=reply.service or self._service,
                started_at=reply.started_at or started_at,
                ended_at=reply.ended_at or datetime.now(UTC),
            )
        return run
