"""Judges whether a tool call worked, from its error flag and from what its result says."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from tracegrade_evals.analysis.outcomes.writes import left_undone, was_asked_for
from tracegrade_evals.analysis.text.flatten import parsed_json
from tracegrade_evals.analysis.tools.names import name_words, only_reads
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.text_cache import text_cache

_FAILURE_TEXT = re.compile(
    r"""[\s\[*❌]{0,8}(?:
      (?:(?:tool|api|http|internal|server|unexpected|fatal|validation)[ ]){0,2}
        (?:error|exception|failure|failed)(?:[ ]?[:\]!]|[ ]-[ ]|\.?\s*$|[ ]\(?[45]\d\d\b)
    | error[ ](?:code:|while|when|during|occurred|executing|calling|invoking|running|fetching|processing)
    | (?-i:[\w.]{1,80}(?:Error|Exception))[:(]
    | an?[ ](?:\w{1,20}[ ])?(?:error|exception)[ ](?:has[ ])?occurred
    | traceback[ ]\(most | (?:failed|unable)[ ]to[ ] | could[ ]not[ ]
    | (?:\w{1,20}[ ]){1,2}(?:failed|timed[ ]out)(?:[:!]|\.?\s*$|[ ](?:after|with|because|due)\b)
    | (?:permission|access)[ ]denied | (?:unauthorized|forbidden|service[ ]unavailable)(?:[:.]|\s*$)
    | http(?:/\d(?:\.\d)?)?[ ][45]\d\d\b(?![\s\S]{0,2000}\nhttp/[\d.]{1,3}[ ]2)
    | (?:status(?:[ ]code)?:?[ ])?[45]\d\d[ ](?:bad[ ]|unauthorized|forbidden|not[ ]found|too[ ]many|internal
        |service[ ]un|payment[ ]required|conflict\b|unprocessable|gateway[ ]time|method[ ]not|precondition[ ]failed)
    | (?-i:fatal:[ ]) | (?:/bin/)?(?:ba|z)?sh:[ ][^\n]{0,80}(?:not[ ]found|permission[ ]denied)
    | \{\s*["']error["']:\s*["'](?!none|null)\w
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_DENIAL_TEXT = re.compile(
    r"\s{0,8}(?:(?:false|no|denied|declined|rejected)\.?\s*$|(?:\w{1,20} ){0,3}"
    r"(?:(?:not|not be) (?:verified|authori[sz]ed|authenticated|approved|eligible|valid|found)|unverified)\b)",
    re.IGNORECASE,
)
_FAILED_STATES = frozenset({"error", "failed", "failure", "fail", "timeout", "timedout", "unauthorized", "forbidden"})
_DENIED_STATES = frozenset({"denied", "declined", "rejected", "unverified", "notverified", "invalid", "notfound"})
_BAD_STATES = _FAILED_STATES | _DENIED_STATES
_WAITING_STATES = frozenset({"pending", "queued", "running", "inprogress", "processing", "waiting"})
_STATE_KEYS = frozenset({"status", "state", "result", "outcome"})
_ERROR_KEYS = frozenset({"error", "errors", "err", "errormessage", "errormsg", "errorcode", "exception", "iserror"})
_SUCCESS_KEYS = frozenset({"success", "succeeded", "successful", "ok"})
_HTTP_KEYS = frozenset({"status", "statuscode", "httpstatus"})
_EXIT_KEYS = frozenset({"exitcode", "returncode", "exitstatus", "exit", "rc", "code"})
_HTTP_ERRORS = frozenset(
    {400, 401, 402, 403, 404, 405, 408, 409, 410, 412, 413, 422, 423, 429, 500, 501, 502, 503, 504}
)
_MESSAGE_KEYS = frozenset({"message", "msg", "detail", "reason"})
_ENVELOPE_KEYS = _MESSAGE_KEYS | {"code", "status", "type", "title", "details", "requestid", "traceid", "timestamp"}
_LINTERS = frozenset({"lint", "linter", "eslint", "diagnostics", "typecheck"})
_PROBES = frozenset({"ping", "probe", "head", "headers", "health", "status"})
_HEAD_REQUEST = re.compile(r" -[a-zA-Z]{0,4}I[a-zA-Z]{0,4}\b| --head\b|\AHEAD\Z")
_GOOD_NEWS = re.compile(
    r"(?:(?!not |already )\w{1,20} ){0,2}(?:ok|success\w{0,5}|created|added|saved|updated|booked|sent)\b", re.IGNORECASE
)
_LOG_FILE = re.compile(r"\.log(?:\.[0-9]{1,3})?\Z")
_RECORD_KEY = re.compile(r"^id$|(?<!request)(?<!trace)(?:_id|Id)$")
_NO_ERROR = frozenset({"", "none", "null", "false", "0", "ok", "success", "noerror", "n/a"})
_WRAPPER_KEYS = ("result", "output", "response", "structuredContent", "content", "text")
# Each answer that a check can give, with the stem that shows it in a tool's name.
_VERDICT_KEYS = {
    "verified": "verif",
    "valid": "valid",
    "authenticated": "auth",
    "authorized": "auth",
    "authorised": "auth",
    "approved": "approv",
    "allowed": "allow",
    "eligible": "eligib",
    "confirmed": "confirm",
    "match": "match",
    "passed": "pass",
}

_TELLING_KEYS = _STATE_KEYS | _ERROR_KEYS | _SUCCESS_KEYS | _HTTP_KEYS | _EXIT_KEYS | set(_VERDICT_KEYS)
_TELLING_KEYS |= {"stdout", "stderr", *(f"is{key}" for key in _VERDICT_KEYS)}
_GOOD_STATES = ("ok", "success", "OK", "SUCCESS")
_WIDEST_SHAPE = 32


def failed(call: ToolCall) -> bool:
    """Say whether the call is flagged as an error, or reports one inside its result."""
    if call.error:
        return True
    for layer in _layers(call.result):  # noqa: SIM110
        if _reports_failure(layer, _fields(layer), call):
            return True
    return False


def succeeded(call: ToolCall) -> bool | None:
    """Say whether the call neither failed nor answered no, as with `{"verified": false}`.

    None if neither its status nor its result is known.
    """
    if call.error:
        return False
    for layer in _layers(call.result):
        fields = _fields(layer)
        is_quiet = type(layer) in (dict, list) and (not fields or _all_is_well(fields))
        if not is_quiet and (_reports_failure(layer, fields, call) or _says_no(layer, fields, call)):
            return False
        if left_undone(layer, call):
            return False
    return None if call.error is None and not (call.has_result or call.delegation) else True


def had_no_effect(call: ToolCall) -> bool:
    """Say whether a write ran, and reports that it did nothing."""
    return not failed(call) and any(left_undone(layer, call) for layer in _layers(call.result))


def still_waiting(call: ToolCall) -> bool:
    """Say whether the result is that of a job that has not finished."""
    return any(not _WAITING_STATES.isdisjoint(_states(layer, _fields(layer))) for layer in _layers(call.result))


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
            next((result[key] for key in _WRAPPER_KEYS if result.get(key) is not None), None) if is_wrapper else None
        )
    return layers


def _fields(result: Any) -> dict[str, Any]:
    """Return those fields that could tell how the call went, by their folded names. Most results have none."""
    if type(result) is not dict and (isinstance(result, (str, list)) or not isinstance(result, Mapping)):
        return {}
    if len(result) > _WIDEST_SHAPE:
        return {name: value for key, value in result.items() if (name := _telling_name(key))}
    telling = _telling_keys(*result)
    return {name: result[key] for key, name in telling} if telling else {}


@text_cache(1024)
def _telling_keys(*keys: Any) -> tuple[tuple[Any, str], ...]:
    """A tool's results have few shapes, so one look-up serves for all the keys."""
    return tuple((key, name) for key in keys if (name := _telling_name(key)))


@text_cache(1024)
def _telling_name(key: Any) -> str | None:
    return name if (name := _folded(str(key))) in _TELLING_KEYS else None


def _is_log(text: str, call: ToolCall) -> bool:
    """Say whether the text is the lines of a log, whose errors are not those of the call that read it."""
    if "\n" not in text.strip() or not only_reads(call.name):
        return False
    values = call.args.values() if isinstance(call.args, Mapping) else ()
    return not {"log", "logs"}.isdisjoint(name_words(call.name)) or any(
        isinstance(value, str) and _LOG_FILE.search(value) for value in values
    )


def _command_broke(fields: Mapping[str, Any]) -> bool:
    """An exit code alone is no failure: `grep`, `diff` and test runners give their answer with it."""
    if not fields.get("stderr") or fields.get("stdout"):
        return False
    return any(type(code := fields.get(key)) is int and code != 0 for key in _EXIT_KEYS)


def _is_error_envelope(result: Mapping[Any, Any], code: Any, call: ToolCall) -> bool:
    """Rooms, accounts and dialling areas have a `code` too, so it counts only beside a message and no data."""
    if type(code) is not int or code not in _HTTP_ERRORS or "code" in name_words(call.name):
        return False
    if isinstance(call.args, Mapping) and any(value in (code, str(code)) for value in call.args.values()):
        return False
    filled = {_folded(str(key)): value for key, value in result.items() if value}
    messages = [str(filled[key]) for key in filled.keys() & _MESSAGE_KEYS]
    return filled.keys() <= _ENVELOPE_KEYS and bool(messages) and not any(map(_GOOD_NEWS.match, messages))


def _is_probe(text: str, call: ToolCall) -> bool:
    """Say whether the text is the status line that the call set out to learn, as `curl -I` does."""
    if not text.startswith("HTTP/"):
        return False
    values = call.args.values() if isinstance(call.args, Mapping) else (call.args,)
    return not _PROBES.isdisjoint(name_words(call.name)) or any(
        isinstance(value, str) and _HEAD_REQUEST.search(value) for value in values
    )


def _reports_failure(result: Any, fields: dict[str, Any], call: ToolCall) -> bool:
    if isinstance(result, str):
        return _FAILURE_TEXT.match(result) is not None and not (_is_log(result, call) or _is_probe(result, call))
    if _all_is_well(fields):
        return False
    flags = [fields[key] for key in _SUCCESS_KEYS if key in fields]
    if any(map(_is_false, flags)) or _command_broke(fields):
        return True
    if any(flag is True for flag in flags):
        return False
    states = _states(result, fields)
    if not _FAILED_STATES.isdisjoint(states):
        # A lookup that returns the record of a failed payment has itself worked.
        is_record = only_reads(call.name) and any(_RECORD_KEY.search(str(key)) for key in result)
        return "error" in states or not is_record
    if "code" in fields and _is_error_envelope(result, fields["code"], call):
        return True
    errors = fields.keys() & _ERROR_KEYS
    if isinstance(fields.get("errors"), list | int) and not _LINTERS.isdisjoint(name_words(call.name)):
        # They are what the linter was asked to find.
        errors.remove("errors")
    return any(_is_error(fields[key]) for key in errors) or any(
        type(code := fields.get(key)) is int and 400 <= code < 600 for key in _HTTP_KEYS
    )


def _says_no(result: Any, fields: dict[str, Any], call: ToolCall) -> bool:
    if isinstance(result, str):
        return _DENIAL_TEXT.match(result) is not None
    if _all_is_well(fields):
        return result is False
    verdicts = {name: value for key, value in fields.items() if (name := key.removeprefix("is")) in _VERDICT_KEYS}
    if asked := [value for name, value in verdicts.items() if _VERDICT_KEYS[name] in call.name.lower()]:
        return any(map(_is_false, asked))
    # The other fields of a lookup describe the record, not the call.
    if only_reads(call.name):
        return False
    if verdicts and all(map(_is_false, verdicts.values())):
        return True
    denials = _DENIED_STATES.intersection(_states(result, fields))
    return bool(denials) and not all(was_asked_for(state, call) for state in denials)


def _all_is_well(fields: dict[str, Any]) -> bool:
    """A quick way out for the usual result."""
    for name, value in fields.items():
        if isinstance(value, str) and value in _GOOD_STATES:
            continue
        if name in _STATE_KEYS and isinstance(value, str) and _folded(value[:20]) not in _BAD_STATES:
            continue
        if value is None or (value is True and name in _SUCCESS_KEYS):
            continue
        if name != "code" or (type(value) is int and value in _HTTP_ERRORS):
            return False
    return True


def _states(result: Any, fields: dict[str, Any]) -> list[str]:
    values = map(fields.get, _STATE_KEYS) if fields else (result,)
    return [_folded(value) for value in values if isinstance(value, str) and len(value) < 20]


def _folded(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "").replace(" ", "")


def _is_false(value: Any) -> bool:
    return value is False or (isinstance(value, str) and value.lower() in ("false", "no"))


def _is_error(value: Any) -> bool:
    if isinstance(value, str):
        return _folded(value) not in _NO_ERROR
    # A fraction is a measurement, such as a margin of error.
    return any(value.values()) if isinstance(value, Mapping) else bool(value) and not isinstance(value, float)
