"""The columns by which a stored invocation is found, other than its ids, labels and verdicts."""

from __future__ import annotations

import base64
import hashlib
import re
from functools import lru_cache
from typing import Any

from tracegrade.store.failure_kinds import FailureKind, kinds_in, short
from tracegrade.store.record import Record
from tracegrade.store.release import release_of
from tracegrade.store.schema import key_of

_COLUMN_LENGTH = 256
_MAX_FAILURES = 16
_VALUE = re.compile(r'"[^"]*"|\S*\d\S*')


def column_text(text: str | None) -> str | None:
    """Shorten text for a search column and replace NUL, which PostgreSQL refuses. The record keeps it whole."""
    return text and text[:_COLUMN_LENGTH].replace("\0", "\ufffd")


def user_key(user_id: str) -> int:
    return key_of(user_id.encode(errors="replace"))


@lru_cache(maxsize=1024, typed=True)
def attribute_mark(key: str, value: object) -> str:
    """Return a digest of an attribute. A number or a truth value has the digest of its spelling in JSON."""
    return _digest(f"{key}\0{str(value).lower() if isinstance(value, bool) else value}") + "|"


def without_values(reason: str) -> str:
    return _VALUE.sub("…", reason)


def failure_mark(kind: FailureKind, reason: str) -> str:
    """Return `EVALUATOR~CODE^TOOL^DIGEST|`, the digest being that of the reason without its values."""
    return f"{_kind_mark(kind)}^{_digest(without_values(reason))}|"


def code_mark(evaluator: str | None, code: str) -> str:
    """Return the part of a mark that names the code."""
    return f"{f'|{_escaped(evaluator)}' if evaluator else ''}~{_escaped(short(code))}^"


def kind_id(kind: FailureKind) -> str:
    """Return the `failure` filter for a kind. With `~DIGEST` added, it is that of one group."""
    return "~".join(map(_escaped, kind))


def group_mark(failure: str) -> str:
    """Return the start of the marks that the `failure` filter chooses."""
    evaluator, *rest = map(_escaped, failure.split("~"))
    return f"|{evaluator}~{'^'.join(rest)}{'|' if len(rest) > 2 else '^' * bool(rest)}"


def search_columns(record: Record) -> dict[str, Any]:
    invocation = record.invocation
    failures = [
        failure_mark(kind, fault.reason)
        for result in record.results
        if result.failed
        for kind, fault in kinds_in(invocation, result).items()
    ]
    return {
        "user_key": user_key(invocation.user_id) if invocation.user_id else None,
        "release": column_text(release_of(invocation)),
        "model": column_text(invocation.model),
        "attributes": "|" + "".join(map(attribute_mark, invocation.attributes, invocation.attributes.values())),
        "failures": "|" + "".join(failures[:_MAX_FAILURES]),
    }


@lru_cache(maxsize=256)
def _kind_mark(kind: FailureKind) -> str:
    return "{}~{}^{}".format(*map(_escaped, kind))


def _escaped(part: str | None) -> str:
    return re.sub("[|~^\0\ud800-\udfff]", "\ufffd", part or "")


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.blake2b(text.encode(errors="replace"), digest_size=6).digest()).decode()
