"""Takes the values out of a failure's reason, so that failures with one cause read the same.

Stored marks and mutes hold digests of the result, so a change here starts new groups for the reasons that it affects.
"""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path

VALUE = "…"
_MAX_READ, _MAX_LENGTH, _MAX_WORDS, _MAX_WORD_LENGTH = 600, 200, 32, 64
# Reasons cut a tool's message at a fixed length, so how much is left of its end depends on its values.
_MAX_MESSAGE_WORDS = 14
_UNSUPPORTED = " in no tool result"
_COMMON_WORDS = frozenset(Path(__file__).with_name("common_words.txt").read_text().split())

# Whatever is opened and never closed runs to the end, so that no text is scanned twice.
_ENCLOSED = re.compile(
    r"""(?=[:"'`“«「({])(?:
      :(?:(?<=\ failed:)|(?<=\ a\ failure:)|(?<=\ an\ error:))\ (?P<message>.*)
    | "(?:(?<=:\ ")|(?<=says\ ")|(?<=ends\ ")).*?(?:"(?=$|;\ |,\ but\ |\ \()|$)
    | '(?P<name>[a-z_]{1,40})'(?=\ is\ a\ required)
    | (?<![A-Za-z0-9])(?P<quote>["'`]).*?(?:(?P=quote)(?![A-Za-z0-9])|$)
    | [“«「].*?(?:[”»」]|$)
    | (?P<arguments>(?<=\w)\((?!s\))(?:\{.*?(?:[}…]\)|$)|.*?(?:\)|$)))
    | \{.*?(?:\}(?![,}\]"'])|$)
    )""",
    re.VERBOSE | re.DOTALL,
)
_OPENING = re.compile(r"""[:"'`“«「({]""")
_MORE = re.compile(r" \(and \d+ more\)$|; \d+ more found.*", re.DOTALL)
_MESSAGE_FIELD = re.compile(
    r"""(?:error|message|msg|details?|reason|description|code|status|stderr|\btext)["']?[:=] ?"""
    r"""(?:\[?(["'])((?:\\.|(?!\1).)*)|([45]\d\d)\b)""",
    re.IGNORECASE,
)
_EXCEPTION = re.compile(r"\b[A-Z][A-Za-z]{0,40}(?:Error|Exception): [^\n]*")
_STATUSES = frozenset(map(str, (*range(400, 406), 408, 409, 410, 413, 422, 429, *range(500, 505))))
_BEFORE_STATUS = frozenset(("http", "status", "code", "error", "returned"))
_NAME = re.compile(r"[a-z]+(?:[-_'’][a-z]+)*(?:\(s\))?|[A-Z]+(?:_[A-Z]+)+|[A-Z][A-Za-z]*(?:Error|Exception|Timeout)")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff\uac00-\ud7af]")
_ASCII_RUN = re.compile("[!-~]+")
_SEVERAL_VALUES = re.compile(r"…(?:[,:]? (?:and |or |at )?…)+")


def without_values(reason: str, tool: str | None = None) -> str:
    """Return the reason with `…` for each number, id, address, name, quotation and list of arguments."""
    if reason.endswith(_UNSUPPORTED) and not reason.startswith("much of the wording"):
        return f"{VALUE} appears{_UNSUPPORTED}"
    text = reason[:_MAX_READ]
    if " more" in text:
        text = _MORE.sub("", text)
    if _OPENING.search(text):
        text = _ENCLOSED.sub(_replacement, text)
    return _without_bare_values(text, tool)


@lru_cache(maxsize=1024)
def _without_bare_values(text: str, tool: str | None) -> str:
    words: list[str] = []
    for word in text.split(None, _MAX_WORDS)[:_MAX_WORDS]:
        kept = (word.isalpha() and word.islower()) or word.removesuffix("(…)") == tool
        words.append(word if kept or (words and _is_status(words[-1], word)) else _word(word[:_MAX_WORD_LENGTH]))
    return _SEVERAL_VALUES.sub(VALUE, " ".join(words))[:_MAX_LENGTH].rstrip(" .,:;!")


def _is_status(before: str, word: str) -> bool:
    return word.rstrip(".,:;)") in _STATUSES and before.lower().strip("(:") in _BEFORE_STATUS


def _replacement(match: re.Match[str]) -> str:
    if match.lastgroup == "message":
        return f": {_message(match['message'])}"
    return match["name"] or (f"({VALUE})" if match["arguments"] else VALUE)


def _message(text: str) -> str:
    """Return the start of what a tool or an exception said, which may lie within JSON or a traceback."""
    if "{" in text or "text=" in text:
        said = [words or f"status {status}" for _, words, status in _MESSAGE_FIELD.findall(text) if words or status]
        text = ": ".join(said).replace("\\n", "\n").replace('\\"', '"') or text
    if "Traceback (most" in text:
        text = found[0] if (found := _EXCEPTION.search(text)) else "a traceback"
    if text.startswith('"') and '"' not in text[1:-1]:
        text = text.strip('"')
    if _OPENING.search(text):
        text = _ENCLOSED.sub(_replacement, text.replace(": ", ":\t"))  # With a tab, no further message begins.
    words = text.split(None, _MAX_MESSAGE_WORDS)
    return " ".join(words[:_MAX_MESSAGE_WORDS])


@lru_cache(maxsize=4096)
def _word(word: str) -> str:
    """Return the word, or `…` with its punctuation. One with capitals is a name, unless errors commonly use it."""
    if _UNSPACED.search(word):
        return _ASCII_RUN.sub(VALUE, word)
    body = word.removesuffix("(…)").rstrip(".,:;!?)")
    core = body.lstrip("(")
    plain = core.lower() in _COMMON_WORDS or (core.isalpha() and not any(map(str.isupper, core)))
    if plain or _NAME.fullmatch(core) or core in ("", "-", "→"):
        return word
    return f"{'(' * word.startswith('(')}{VALUE}{word[len(body) :].removesuffix('(…)')}"
