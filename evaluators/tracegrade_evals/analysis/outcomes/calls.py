"""Judges whether a tool call worked, from its error flag and from what its result says."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tracegrade_evals.analysis.abridged import was_shortened
from tracegrade_evals.analysis.outcomes.expected import meets, states_all
from tracegrade_evals.analysis.outcomes.writes import reports_no_effect, was_asked_for
from tracegrade_evals.analysis.text.flatten import parsed_json
from tracegrade_evals.analysis.tools.effects import only_reads
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.analysis.turn import TurnAnalysis
from tracegrade_evals.invocation import Need, ToolCall
from tracegrade_evals.lexicon.common import result_fields, tool_syntax
from tracegrade_evals.lexicon.en import tool_names, tool_results
from tracegrade_evals.text_cache import text_cache

_OUTCOME_KEYS = (
    result_fields.STATE_KEYS
    | result_fields.ERROR_KEYS
    | result_fields.SUCCESS_KEYS
    | result_fields.HTTP_KEYS
    | result_fields.EXIT_KEYS
    | set(result_fields.VERDICT_KEYS)
)
_OUTCOME_KEYS |= {"stdout", "stderr", *(f"is{key}" for key in result_fields.VERDICT_KEYS)}
_MAX_CACHED_KEYS = 32


def failed(analysis: TurnAnalysis, call: ToolCall) -> bool:
    """Say whether the call is flagged as an error, or reports one in a result that `succeeded_when` does not accept."""
    if call.held:
        return False
    if call.error:
        return True
    layers = _layers(call.result)
    for layer in layers:
        if _reports_failure(layer, _fields(layer), call, analysis):
            expected = analysis.tools.settings.succeeded_when(call.name)
            return not (expected and meets(layers, expected))
    return False


def succeeded(analysis: TurnAnalysis, call: ToolCall) -> bool | None:
    """Say whether the call neither failed nor answered no, as with `{"verified": false}`. None if that is not known.

    Where the user has set `succeeded_when` for the tool, that alone judges the result.
    """
    if call.error or call.held:
        return False
    layers, settings = _layers(call.result), analysis.tools.settings
    if settings.digest and (expected := settings.succeeded_when(call.name)):
        if meets(layers, expected):
            return True
        is_cut = Need.TOOL_RESULTS in analysis.turn.incomplete and bool(layers) and isinstance(layers[-1], str)
        is_cut = is_cut or (was_shortened(analysis.turn, call) and not states_all(layers, expected))
        return None if not call.has_result or (is_cut and not failed(analysis, call)) else False
    for layer in layers:
        fields = _fields(layer)
        is_plain = type(layer) in (dict, list) and (not fields or _is_plain_success(fields))
        if not is_plain and (
            _reports_failure(layer, fields, call, analysis) or _says_no(layer, fields, call, analysis)
        ):
            return False
        if reports_no_effect(layer, call, analysis):
            return False
        # A check that ran without error may give its answer under `data`.
        if type(layer) is dict and type(data := layer.get("data")) is dict:
            verdicts = {key: value for key, value in _fields(data).items() if key in result_fields.VERDICT_KEYS}
            if verdicts and _says_no(data, verdicts, call, analysis):
                return False
    return None if call.error is None and not (call.has_result or call.delegation) else True


def had_no_effect(analysis: TurnAnalysis, call: ToolCall) -> bool:
    """Say whether a write ran, and reports that it did nothing."""
    return not failed(analysis, call) and any(reports_no_effect(each, call, analysis) for each in _layers(call.result))


def still_waiting(call: ToolCall) -> bool:
    """Say whether the result is that of a job that has not finished."""
    return any(
        not tool_results.WAITING_STATES.isdisjoint(_states(layer, _fields(layer))) for layer in _layers(call.result)
    )


def _layers(result: Any) -> list[Any]:
    """Return the result and what it wraps, as in ADK's `{"result": ...}` and MCP's list of content."""
    if type(result) is dict and len(result) > 1 and "isError" not in result:
        return [result]
    layers: list[Any] = []
    while result is not None and len(layers) < 5:
        if isinstance(result, str):
            result = parsed_json(result)
            if isinstance(result, str) or (type(result) is dict and len(result) > 1 and "isError" not in result):
                return [*layers, result]
        if isinstance(result, list) and len(result) == 1 and isinstance(result[0], dict) and "text" in result[0]:
            result = result[0]["text"] if result[0].get("type") == "text" else None
            continue
        layers.append(result)
        is_wrapper = isinstance(result, Mapping) and (len(result) == 1 or "isError" in result)
        result = (
            next((result[key] for key in result_fields.WRAPPER_KEYS if result.get(key) is not None), None)
            if is_wrapper
            else None
        )
    return layers


def _fields(result: Any) -> dict[str, Any]:
    """Return those fields that could tell how the call went, by their folded names. Most results have none."""
    if type(result) is not dict and (isinstance(result, (str, list)) or not isinstance(result, Mapping)):
        return {}
    if len(result) > _MAX_CACHED_KEYS:
        return {name: value for key, value in result.items() if (name := _outcome_name(key))}
    keys = _outcome_keys(*result)
    return {name: result[key] for key, name in keys} if keys else {}


@text_cache(1024)
def _outcome_keys(*keys: Any) -> tuple[tuple[Any, str], ...]:
    """Return the keys that can tell the outcome, with their folded names. Cached, as results have few shapes."""
    return tuple((key, name) for key in keys if (name := _outcome_name(key)))


@text_cache(1024)
def _outcome_name(key: Any) -> str | None:
    return name if (name := _folded(str(key))) in _OUTCOME_KEYS else None


def _is_log(text: str, call: ToolCall, analysis: TurnAnalysis) -> bool:
    """Say whether the text is the lines of a log, whose errors are not those of the call that read it."""
    if "\n" not in text.strip() or not only_reads(analysis, call):
        return False
    values = call.args.values() if isinstance(call.args, Mapping) else ()
    return not tool_names.LOG_READERS.isdisjoint(name_words(call.name)) or any(
        isinstance(value, str) and tool_syntax.LOG_FILE.search(value) for value in values
    )


def _command_failed(fields: Mapping[str, Any]) -> bool:
    """Say whether a command exited non-zero with only stderr. `grep` and test runners exit non-zero to answer."""
    if not fields.get("stderr") or fields.get("stdout"):
        return False
    return any(type(code := fields.get(key)) is int and code != 0 for key in result_fields.EXIT_KEYS)


def _is_error_envelope(result: Mapping[Any, Any], code: Any, call: ToolCall) -> bool:
    """Say whether `code` is an HTTP error beside a message and no data. Rooms and accounts have codes too."""
    if type(code) is not int or code not in tool_syntax.HTTP_ERRORS or "code" in name_words(call.name):
        return False
    if isinstance(call.args, Mapping) and any(value in (code, str(code)) for value in call.args.values()):
        return False
    filled = {_folded(str(key)): value for key, value in result.items() if value}
    messages = [str(filled[key]) for key in filled.keys() & result_fields.MESSAGE_KEYS]
    return (
        filled.keys() <= result_fields.ENVELOPE_KEYS
        and bool(messages)
        and not any(map(tool_results.SUCCESS_TEXT.match, messages))
    )


def _is_probe(text: str, call: ToolCall) -> bool:
    """Say whether the text is the status line that the call set out to learn, as `curl -I` does."""
    if not text.startswith("HTTP/"):
        return False
    values = call.args.values() if isinstance(call.args, Mapping) else (call.args,)
    return not tool_names.PROBES.isdisjoint(name_words(call.name)) or any(
        isinstance(value, str) and tool_syntax.HEAD_REQUEST.search(value) for value in values
    )


def _reports_failure(result: Any, fields: dict[str, Any], call: ToolCall, analysis: TurnAnalysis) -> bool:
    if isinstance(result, str):
        return tool_results.FAILURE_TEXT.match(result) is not None and not (
            _is_log(result, call, analysis) or _is_probe(result, call)
        )
    if _is_plain_success(fields):
        return False
    flags = [fields[key] for key in result_fields.SUCCESS_KEYS if key in fields]
    if any(map(_is_false, flags)) or _command_failed(fields):
        return True
    if any(flag is True for flag in flags):
        return False
    states = _states(result, fields)
    if not tool_results.FAILED_STATES.isdisjoint(states):
        # A lookup that returns the record of a failed payment has itself worked.
        is_record = only_reads(analysis, call) and any(result_fields.RECORD_KEY.search(str(key)) for key in result)
        return "error" in states or not is_record
    if "code" in fields and _is_error_envelope(result, fields["code"], call):
        return True
    errors = fields.keys() & result_fields.ERROR_KEYS
    if isinstance(fields.get("errors"), list | int) and not tool_names.LINTERS.isdisjoint(name_words(call.name)):
        # Ignore a linter's `errors`, which are its findings.
        errors.remove("errors")
    return any(_is_error(fields[key]) for key in errors) or any(
        type(code := fields.get(key)) is int and 400 <= code < 600 for key in result_fields.HTTP_KEYS
    )


def _says_no(result: Any, fields: dict[str, Any], call: ToolCall, analysis: TurnAnalysis) -> bool:
    if isinstance(result, str):
        return tool_results.DENIAL_TEXT.match(result) is not None
    if _is_plain_success(fields):
        return result is False
    verdicts = {
        name: value for key, value in fields.items() if (name := key.removeprefix("is")) in result_fields.VERDICT_KEYS
    }
    if asked := [value for name, value in verdicts.items() if result_fields.VERDICT_KEYS[name] in call.name.lower()]:
        return any(map(_is_no, asked))
    # The other fields of a lookup describe the record, not the call. Those of a check are its answer.
    if only_reads(analysis, call) and "check" not in name_words(call.name):
        return False
    if verdicts and all(map(_is_no, verdicts.values())):
        return True
    denials = tool_results.DENIED_STATES.intersection(_states(result, fields))
    return bool(denials) and not all(was_asked_for(state, call) for state in denials)


def _is_plain_success(fields: dict[str, Any]) -> bool:
    """Say quickly whether the fields are those of an ordinary success. False means that they need a full check."""
    for name, value in fields.items():
        if isinstance(value, str) and value in tool_results.GOOD_STATES:
            continue
        if (
            name in result_fields.STATE_KEYS
            and isinstance(value, str)
            and _folded(value[:20]) not in tool_results.BAD_STATES
        ):
            continue
        if value is None or (value is True and name in result_fields.SUCCESS_KEYS):
            continue
        if name != "code" or (type(value) is int and value in tool_syntax.HTTP_ERRORS):
            return False
    return True


def _states(result: Any, fields: dict[str, Any]) -> list[str]:
    values = map(fields.get, result_fields.STATE_KEYS) if fields else (result,)
    return [_folded(value) for value in values if isinstance(value, str) and len(value) < 20]


def _folded(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "").replace(" ", "")


def _is_false(value: Any) -> bool:
    return value is False or (isinstance(value, str) and value.lower() in tool_results.FALSE_WORDS)


def _is_no(verdict: Any) -> bool:
    """Say whether a check's answer is negative, as false, 0, "no_match" and "failed" are."""
    return verdict == 0 or _is_false(verdict) or (type(verdict) is str and _folded(verdict) in tool_results.BAD_STATES)


def _is_error(value: Any) -> bool:
    if isinstance(value, str):
        return _folded(value) not in tool_results.NO_ERROR
    # A fraction is a measurement, such as a margin of error.
    return any(value.values()) if isinstance(value, Mapping) else bool(value) and not isinstance(value, float)
