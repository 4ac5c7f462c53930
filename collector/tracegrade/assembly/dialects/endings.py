"""How frameworks end a turn at a tool call, with no further model call."""

from __future__ import annotations

from typing import Any

from tracegrade.assembly.dialects.approvals import is_denial
from tracegrade.assembly.dialects.model import ParsedSpan, ToolReply, Transcript
from tracegrade.assembly.dialects.values import as_text, parse
from tracegrade_evals.invocation import ToolCall

# These go back to the model after a tool unless told to return its result: by return_direct, tool_use_behavior or
# skip_summarization. Others, such as the Vercel AI SDK at its limit of steps, stop there with no answer.
_RETURN_RESULTS = frozenset({"adk", "langgraph", "llamaindex", "openai-agents"})
_ANSWER_NAMES = frozenset({"answer", "finalanswer", "finalresponse", "finalresult", "submitanswer"})
_EXIT_LOOP = "exit_loop"
_STRUCTURED_KEY = "structured_response"


def is_answer_name(tool: str) -> bool:
    """Say whether applications give this name to a tool that only carries the answer."""
    return tool.lower().replace("_", "").replace("-", "") in _ANSWER_NAMES


def ends_loop(tool: ParsedSpan) -> bool:
    return tool.framework == "adk" and tool.tool == _EXIT_LOOP


def may_be_answer(tool: ParsedSpan) -> bool:
    """Say whether the tool's result is the answer if the run ends with it."""
    if tool.handoff or ends_loop(tool):
        return False
    return tool.framework in _RETURN_RESULTS or is_answer_name(tool.tool)


def omits_requests(model: ParsedSpan) -> bool:
    """Say whether the tools that ran after a model call were its requests, even if its output shows only text."""
    return model.framework == "openai-agents"


def needs_confirming(tool: ParsedSpan) -> bool:
    """Say whether only the run's output can tell that it returned the result. A graph may end in any node."""
    return tool.framework == "langgraph"


def answer_text(tool: ParsedSpan, call: ToolCall) -> str:
    """Return the answer that a call gives. A tool that only carries one may return nothing, or an acknowledgement."""
    text = _result_text(tool.framework, call.result)
    if not is_answer_name(tool.tool) or not call.args or (text and tool.framework in _RETURN_RESULTS):
        return text
    return text if type(call.args) is dict and text in call.args.values() else as_text(call.args)


def returned_text(framework: str | None, call: ToolCall) -> str:
    """Return the answer of an earlier turn that ended with this call. It is empty if the user got none."""
    if framework not in _RETURN_RESULTS or call.delegation or call.name == _EXIT_LOOP or is_denial(call.result):
        return ""
    return _result_text(framework, call.result)


def _result_text(framework: str | None, result: Any) -> str:
    """Return a result as the user gets it. It is empty if the result holds nothing, or only an error."""
    if framework == "adk" and type(result) is dict:
        if result.keys() == {"error"}:
            return ""
        if result.keys() == {"result"}:  # ADK's wrapper around whatever is not a dictionary
            result = result["result"]
    return "" if result is None or result == {} else as_text(result)


def last_reply(state: Transcript | None) -> ToolReply | None:
    """Return the tool result that a run's messages end with."""
    replies = state.messages[-1].replies if state and state.messages and not state.truncated else ()
    return replies[-1] if replies and replies[-1].id else None


def langchain_object(run_name: str, output: Any, wrapper: str | None = None) -> Any:
    """Return the structured answer in a LangChain run's output, which may stand under the key `wrapper`."""
    is_parser = "ToolsParser" in run_name
    if type(output) is not str or not (is_parser or _STRUCTURED_KEY in output):
        return None
    value = parse(output)[0]
    if wrapper and type(value) is dict:
        value = value.get(wrapper)
    if is_parser:
        return value
    # A graph's node returns its update to the state, alone or in a list of commands.
    for state in value if type(value) is list else (value,):
        update = state.get("update", state) if type(state) is dict else None
        if type(update) is dict and _STRUCTURED_KEY in update:
            return update[_STRUCTURED_KEY]
    return None
