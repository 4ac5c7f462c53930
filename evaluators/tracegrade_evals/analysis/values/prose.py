"""Reads an answer as its reader sees it: JSON as its values, and escapes as their characters."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from tracegrade_evals.analysis.text.escapes import unescaped
from tracegrade_evals.analysis.turn import TurnAnalysis, once

_JSON_START = re.compile(r'(?:\[\s*+)?\{\s*+"[^"\n]{1,100}+"\s*+:|^\[\s*+"', re.MULTILINE)
_BROKEN_JSON_END = re.compile(r"\n```|[}\]][ \t]*+\n\n|\Z")
_JSON_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)(?:"(\s*+:)?|\Z)|[,{}\[\]]', re.DOTALL)
_JSON_FENCE = re.compile(r"```json\s*+\Z")
_SHORT_ESCAPE = re.compile(r'\\([nrt"\\])')
_ESCAPED_WORD = re.compile(r"(?<!\S)(?=\S*?\\(?:/|u[0-9a-fA-F]{4}))\S++")
_ESCAPED_LINE_BREAK = re.compile(r"\\n(?=[0-9]{1,2}[.)] |[-*] |\\n)")
_MAX_JSON_VALUES = 50
_decode = json.JSONDecoder(strict=False).raw_decode


@once
def prose(analysis: TurnAnalysis) -> str:
    """Return the final response as plain text of the same length, so that places in it are places in the answer."""
    text = analysis.turn.final_response or ""
    pieces, done = [], 0
    for start, end in json_spans(analysis):
        # Without its language, the fence no longer hides the block as code.
        pieces += [_JSON_FENCE.sub(lambda m: m[0].replace("json", "    "), text[done:start])]
        pieces += [_JSON_TOKEN.sub(_plain_token, text[start:end])]
        done = end
    text = "".join([*pieces, text[done:]])
    if "\\" in text:
        text = _ESCAPED_WORD.sub(lambda m: unescaped(m[0]).rjust(len(m[0])), _ESCAPED_LINE_BREAK.sub(" \n", text))
    return text


@once
def json_spans(analysis: TurnAnalysis) -> list[tuple[int, int]]:
    """Return the start and end of each JSON object or array in the final response, even one that is cut short."""
    text = analysis.turn.final_response or ""
    return list(_find_json(text)) if '"' in text else []


def _find_json(text: str) -> Iterator[tuple[int, int]]:
    end = 0
    for _ in range(_MAX_JSON_VALUES):
        if not (opening := _JSON_START.search(text, end)):
            return
        try:
            end = _decode(text, opening.start())[1]
        except (ValueError, RecursionError):
            end = next(_BROKEN_JSON_END.finditer(text, opening.end())).end()
        yield opening.start(), end


def _plain_token(match: re.Match[str]) -> str:
    content, colon = match.groups()
    if content is None:
        return "\n"
    if not colon:
        return f" {_SHORT_ESCAPE.sub(_plain_escape, content)}".ljust(len(match[0]))
    # A key labels its value and asserts nothing, so it must not read as a number or a name.
    label = re.sub(r"[^A-Za-z]", " ", content).lower()
    return f" {label}:".ljust(len(match[0]))


def _plain_escape(match: re.Match[str]) -> str:
    return {"n": " \n", '"': ' "'}.get(match[1], "  ")
