"""The columns by which a stored invocation is found, other than its ids, labels and verdicts."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from tracegrade.failures.marks import digest, failure_mark
from tracegrade.store.record import Record
from tracegrade.store.release import release_of
from tracegrade.store.schema import key_of
from tracegrade.store.user_ids import user_in
from tracegrade_evals.safety import is_masked, without_keys

_COLUMN_LENGTH = 256
_MAX_FAILURES = 16


def column_text(text: str | None) -> str | None:
    """Shorten text for a search column and replace NUL, which PostgreSQL refuses. The record keeps it whole."""
    return text and text[:_COLUMN_LENGTH].replace("\0", "\ufffd")


def may_be_altered(text: str) -> bool:
    """Say whether `column_text` could have made this of other text."""
    return len(text) == _COLUMN_LENGTH or "\ufffd" in text


def user_key(user_id: str) -> int:
    return key_of(user_id.encode(errors="replace"))


@lru_cache(maxsize=1024, typed=True)
def attribute_mark(key: str, value: object) -> str:
    """Return a digest of an attribute. A number or a truth value has the digest of its spelling in JSON."""
    return digest(f"{key}\0{str(value).lower() if isinstance(value, bool) else value}") + "|"


def masked_id_mark(name: str, masked: str) -> str:
    """Return a digest of a masked user or session id that is the same whatever key masked it."""
    return attribute_mark(f"\0{name}", without_keys(masked))


def wholeness_mark(partial: bool) -> str:
    return "partial|" if partial else "whole|"


def search_columns(record: Record) -> dict[str, Any]:
    invocation, user = record.invocation, user_in(record.invocation)
    marks = list(map(attribute_mark, invocation.attributes, invocation.attributes.values()))
    marks.append(wholeness_mark(invocation.partial))
    for name, value in (("user_id", user), ("session_id", invocation.session_id)):
        if value and "[" in value and is_masked(value):
            marks.append(masked_id_mark(name, value))
    failures = [
        failure_mark(kind, fault.reason)
        for result in record.results
        if result.failed
        for kind, fault in record.kinds_in(result).items()
    ]
    return {
        "user_key": user_key(user) if user else None,
        "release": column_text(release_of(invocation)),
        "model": column_text(invocation.model),
        "attributes": "|" + "".join(marks),
        "failures": "|" + "".join(failures[:_MAX_FAILURES]),
    }
