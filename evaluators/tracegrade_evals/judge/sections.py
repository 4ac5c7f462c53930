"""The parts of an invocation that a judge can be shown."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tracegrade_evals.analysis.text.flatten import flatten, parsed_json
from tracegrade_evals.invocation import Invocation, Need, Turn

_NOT_RECORDED = "(not recorded)"


class PromptSection(NamedTuple):
    """One piece of trace text in a prompt. `text` and `name`, of a tool or an agent, are untrusted."""

    kind: str
    text: str
    name: str = ""
    number: int | None = None
    primary: bool = False
    """Whether it is what is being judged. Other sections are truncated first, to the passages relevant to it."""


def sections_of(
    invocation: Invocation, shown: Collection[Need], *, interim: bool = False, primary: Collection[str] = ()
) -> list[PromptSection]:
    """Return the `shown` parts in order of events. Sections whose kind is in `primary` are marked as primary."""
    sections = list(_agent_sections(invocation, shown))
    for turn in invocation.history if Need.HISTORY in shown else ():
        sections += [each._replace(kind=f"earlier_{each.kind}") for each in _turn_sections(turn, shown, interim)]
    sections += _turn_sections(invocation, shown, interim)
    if invocation.error and Need.RESPONSE in shown:
        sections.append(PromptSection("agent_error", invocation.error))
    return [each._replace(primary=each.kind in primary) for each in sections]


def _agent_sections(invocation: Invocation, shown: Collection[Need]) -> Iterator[PromptSection]:
    for agent in invocation.agents:
        if agent.instructions and Need.INSTRUCTIONS in shown:
            yield PromptSection("agent_instructions", agent.instructions, agent.name or "")
    if Need.TOOL_DEFINITIONS in shown:
        for tool in {tool.name: tool for agent in invocation.agents for tool in agent.tools or ()}.values():
            declared = {"description": tool.description, "parameters": tool.parameters}
            yield PromptSection("tool_definition", _as_text(declared), tool.name)


def _turn_sections(turn: Turn, shown: Collection[Need], interim: bool) -> Iterator[PromptSection]:
    if Need.USER_TEXT in shown:
        yield PromptSection("user_message", _NOT_RECORDED if turn.user_text is None else turn.user_text)
        yield from (
            PromptSection("attachment_not_shown", f"{each.modality} from {each.role}") for each in turn.attachments
        )
    if Need.CONTEXT in shown:
        yield from (PromptSection("context", text) for text in turn.context)
    if Need.TOOL_CALLS in shown:
        for call in turn.tool_calls:
            arguments = _NOT_RECORDED if call.args is None else _as_text(call.args)
            yield PromptSection("tool_call", arguments if Need.TOOL_ARGS in shown else "", call.name)
            if Need.TOOL_RESULTS in shown and (call.has_result or not call.delegation):
                kind = "tool_error" if call.error else "sub_agent_report" if call.delegation else "tool_result"
                yield PromptSection(kind, _as_text(call.result) if call.has_result else _NOT_RECORDED, call.name)
    if Need.RESPONSE in shown:
        yield from (PromptSection("interim_answer", text) for text in turn.interim_responses if interim)
        yield PromptSection("answer", _NOT_RECORDED if turn.final_response is None else turn.final_response)


def _as_text(value: object) -> str:
    # Re-encode JSON that is held in a string, since its escapes would hide words from masking and selection.
    value = parsed_json(value) if isinstance(value, str) else value
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, RecursionError):
        return flatten(value)
