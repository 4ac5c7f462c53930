"""Names the release that served an invocation."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache

from tracegrade_evals import Invocation

_LONG_INSTRUCTIONS = 50_000
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# Instructions often hold the date or an id, which must not make each day or user a release of its own.
_VARYING = re.compile(
    rf"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b"
    rf"|\b(?:\d\d?(?:st|nd|rd|th)? )?(?:{_MONTHS})[a-z]{{0,6}}\.?(?: \d\d?(?:st|nd|rd|th)?)?,? \d{{4}}\b"
    r"|\b\d{1,4}[-/.]\d\d?[-/.]\d{1,4}t?|\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?: ?[ap]m\b)?"
    r"|\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\d{5,40}"
)


def fingerprint(instructions: str) -> str:
    """Return a short hash of the instructions that ignores the dates, times and ids in them."""
    return (_cached_long if len(instructions) > _LONG_INSTRUCTIONS else _cached_short)(instructions)


def _fingerprint(instructions: str) -> str:
    stable = " ".join(_VARYING.sub("", instructions.lower()).split())
    return hashlib.blake2b(stable.encode(errors="replace"), digest_size=4).hexdigest()


# Long texts get few entries, which bounds the memory that the cache holds.
_cached_short = lru_cache(maxsize=64)(_fingerprint)
_cached_long = lru_cache(maxsize=2)(_fingerprint)


def release_of(invocation: Invocation) -> str | None:
    """Return its version or, as most agents set none, `MODEL@FINGERPRINT` of its instructions."""
    if invocation.version:
        return invocation.version
    instructions = invocation.instructions
    return f"{invocation.model or ''}{f'@{fingerprint(instructions)}' if instructions else ''}" or None
