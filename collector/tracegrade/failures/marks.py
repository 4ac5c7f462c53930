"""Names the groups of failures: by marks in the store, and by ids in filters and mutes.

A mark is `EVALUATOR~CODE^TOOL^DIGEST|`, the digest being that of the reason without its values. An id is
`EVALUATOR~CODE~TOOL` for a whole kind, with `~DIGEST` added for one reason, or `~not.DIGEST.DIGEST` for all but some.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache

from tracegrade.failures.reasons import without_values

Kind = tuple[str, str | None, str | None]
"""An evaluator, a code and a tool."""
MAX_NAME_LENGTH = 100
_ALL_BUT = "not."
_MAX_EXCLUDED = 20


def digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.blake2b(text.encode(errors="replace"), digest_size=6).digest()).decode()


def failure_mark(kind: Kind, reason: str) -> str:
    return _mark(kind, without_values(reason, kind[2]))


def read_mark(mark: str) -> tuple[Kind, str]:
    """Return the kind and the digest of a mark that lacks its last `|`."""
    kind, _, reason = mark.rpartition("^")
    return _read_kind(kind), reason


@lru_cache(maxsize=1024)
def _read_kind(start: str) -> Kind:
    evaluator, code, tool = re.split("[~^]", start)
    return evaluator, code or None, tool or None


def code_mark(evaluator: str | None, code: str) -> str:
    """Return the part of a mark that names the code."""
    return f"{f'|{_escaped(evaluator)}' if evaluator else ''}~{_escaped(code)}^"


def kind_id(kind: Kind) -> str:
    return "~".join(map(_escaped, kind))


def others_id(kind: Kind, digests: Iterable[str]) -> str:
    """Return the id of a kind's failures that have none of these reasons."""
    excluded = ".".join(sorted(digests))
    return kind_id(kind) + (excluded and f"~{_ALL_BUT}{excluded}")


def marks_of(failure: str) -> tuple[str, list[str]]:
    """Return the start of the marks that an id chooses, and the marks among those that it leaves out."""
    evaluator, *rest = map(_escaped, failure.split("~", 3)[:3])
    start = f"|{evaluator}~{''.join(f'{each}^' for each in rest)}"
    reason = _escaped("".join(failure.split("~", 3)[3:]), 1000)
    if reason.startswith(_ALL_BUT):
        return start, [f"{start}{each}|" for each in reason.split(".")[1 : _MAX_EXCLUDED + 1]]
    return start + (reason and f"{reason}|"), []


def chooses(failure: str, mark: str) -> bool:
    start, excluded = marks_of(failure)
    return f"|{mark}".startswith(start) and f"|{mark}" not in excluded


@lru_cache(maxsize=1024)
def _mark(kind: Kind, wording: str) -> str:
    # Case and plurals do not count: "1 item" and "2 items" are one reason.
    same = f"{wording.casefold()} ".replace("s ", " ")
    return "{}~{}^{}^{}|".format(*map(_escaped, kind), digest(same))


def _escaped(part: str | None, length: int = MAX_NAME_LENGTH) -> str:
    return re.sub("[|~^\0\ud800-\udfff]", "\ufffd", (part or "")[:length])
