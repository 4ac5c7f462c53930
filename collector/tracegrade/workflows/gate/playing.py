"""Plays cases against an agent function."""

from __future__ import annotations

import dataclasses
import inspect
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from tracegrade.assembly.sessions import as_turn
from tracegrade.errors import InputError
from tracegrade.workflows.gate.caller import Caller, CallError
from tracegrade.workflows.gate.replies import read_reply
from tracegrade.workflows.gate.runs import Run
from tracegrade_evals import Case

_OFFERED = ("history", "session_id")


class Player:
    def __init__(self, agent: Callable[..., Any], caller: Caller, service: str | None) -> None:
        self._agent, self._caller, self._service = agent, caller, service
        try:
            signature = inspect.signature(agent)
            self._asked = [name for name in _OFFERED if name in signature.parameters]
            signature.bind("", **dict.fromkeys(self._asked))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the agent must take a prompt, and may take `history` and `session_id`: {error}"
            ) from None

    def play(self, case: Case) -> Run:
        run, session_id = Run(), uuid.uuid4().hex
        for index, turn in enumerate(case.turns):
            earlier = tuple(map(as_turn, run.turns.values()))
            history = [
                {"role": role, "content": text or ""}
                for each in earlier
                for role, text in (("user", each.user_text), ("assistant", each.final_response))
            ]
            offered = {"history": history, "session_id": session_id}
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
                service=reply.service or self._service,
                started_at=reply.started_at or started_at,
                ended_at=reply.ended_at or datetime.now(UTC),
            )
        return run
