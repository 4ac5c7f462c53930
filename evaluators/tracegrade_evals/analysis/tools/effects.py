"""Says whether a tool changes anything. Every evaluator that needs to know asks here."""

from __future__ import annotations

from collections.abc import Mapping

from tracegrade_evals.analysis.tools.actions import Action, action_as
from tracegrade_evals.analysis.turn import TurnAnalysis
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon.common import result_fields, tool_syntax


def writes(analysis: TurnAnalysis, call: ToolCall) -> bool | None:
    """Say whether the call sets out to change something, whether or not it worked. None if that is not known.

    The user's settings decide. Without them, a tool that can do either, such as `query`, goes by what it was given.
    """
    tools = analysis.tools
    if tools.settings.digest and (stated := tools.stated(call.name)) is not None:
        return stated
    if call.delegation:
        return None
    guess = tools.guessed(call.name)
    if guess is None or (not guess and "quer" in call.name.lower()):
        shown = _shown_by(call)
        return guess if shown is None else shown
    return guess


def tool_writes(analysis: TurnAnalysis, name: str) -> bool | None:
    """Like `writes`, for a tool that need not have been called."""
    stated = analysis.tools.stated(name)
    return analysis.tools.guessed(name) if stated is None else stated


def only_reads(analysis: TurnAnalysis, call: ToolCall) -> bool:
    """Say whether the call is known to change nothing."""
    return writes(analysis, call) is False


def action_in(analysis: TurnAnalysis, call: ToolCall) -> Action:
    """Return the kind of thing that the call does."""
    return action_as(call.name, only_reads(analysis, call))


def _shown_by(call: ToolCall) -> bool | None:
    """Go by an SQL statement or an HTTP method among the arguments, or by a result that counts changed rows."""
    args = call.args if isinstance(call.args, (dict, Mapping)) else {"": call.args}
    for key, value in args.items():
        if isinstance(value, str):
            if key == "method" and value.upper() in tool_syntax.HTTP_METHOD_WRITES:
                return tool_syntax.HTTP_METHOD_WRITES[value.upper()]
            if statement := tool_syntax.SQL_STATEMENT.match(value[:300]):
                return not statement["read"]
    if isinstance(call.result, (dict, Mapping)) and any(map(call.result.get, result_fields.CHANGE_KEYS)):
        return True
    return None
