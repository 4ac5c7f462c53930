"""The parts of an invocation that a judge can be shown."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tracegrade_evals.analysis.text.flatten import flatten, parsed_json
from tracegrade_evals.invocation import Invocation, Need, Turn

_NOT_RECORDED = "(not recorded)"


class Exhibit(NamedTuple):
    """One untrusted text. `kind` and `number` are ours; `name`, of a tool or an agent, is the trace's."""

    kind: str
    text: str
    name: str = ""
    number: int | None = None
    central: bool = False
    """It is what is being judged, so other exhibits are cut first, and to what bears on it."""


def exhibits_of(
    invocation: Invocation, shown: Collection[Need], *, interim: bool = False, central: Collection[str] = ()
) -> list[Exhibit]:
    """Return what is `shown`, in the order in which it happened. `central` names kinds of exhibit in the last turn."""
    exhibits = list(_set_up(invocation, shown))
    for turn in invocation.history if Need.HISTORY in shown else ():
        exhibits += [each._replace(kind=f"earlier_{each.kind}") for each in _turn(turn, shown, interim)]
    exhibits += _turn(invocation, shown, interim)
    if invocation.error and Need.RESPONSE in shown:
        exhibits.append(Exhibit("agent_error", invocation.error))
    return [each._replace(central=each.kind in central) for each in exhibits]


def _set_up(invocation: Invocation, shown: Collection[Need]) -> Iterator[Exhibit]:
    for agent in invocation.agents:
        if agent.instructions and Need.INSTRUCTIONS in shown:
            yield Exhibit("agent_instructions", agent.instructions, agent.name or "")
    if Need.TOOL_DEFINITIONS in shown:
        for tool in {tool.name: tool for agent in invocation.agents for tool in agent.tools or ()}.values():
            declared = {"description": tool.description, "parameters": tool.parameters}
            yield Exhibit("tool_definition", _as_text(declared), tool.name)


def _turn(turn: Turn, shown: Collection[Need], interim: bool) -> Iterator[Exhibit]:
    if Need.USER_TEXT in shown:
        yield Exhibit("user_message", _NOT_RECORDED if turn.user_text is None else turn.user_text)
        yield from (Exhibit("attachment_not_shown", f"{each.modality} from {each.role}") for each in turn.attachments)
    if Need.CONTEXT in shown:
        yield from (Exhibit("context", text) for text in turn.context)
    if Need.TOOL_CALLS in shown:
        for call in turn.tool_calls:
            arguments = _NOT_RECORDED if call.args is None else _as_text(call.args)
            yield Exhibit("tool_call", arguments if Need.TOOL_ARGS in shown else "", call.name)
            if Need.TOOL_RESULTS in shown and (call.has_result or not call.delegation):
                kind = "tool_error" if call.error else "sub_agent_report" if call.delegation else "tool_result"
                yield Exhibit(kind, _as_text(call.result) if call.has_result else _NOT_RECORDED, call.name)
    if Need.RESPONSE in shown:
        yield from (Exhibit("interim_answer", text) for text in turn.interim_responses if interim)
        yield Exhibit("answer", _NOT_RECORDED if turn.final_response is None else turn.final_response)


def _as_text(value: object) -> str:
    # JSON held in a string is written anew, since escapes would hide its words from masking and selection.
    value = parsed_json(value) if isinstance(value, str) else value
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, RecursionError):
        return flatten(value)
