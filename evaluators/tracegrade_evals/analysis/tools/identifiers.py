"""Picks out the arguments that name a record, and tells those that an agent may coin itself."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from tracegrade_evals.analysis.text.flatten import as_text
from tracegrade_evals.analysis.tools.names import name_words
from tracegrade_evals.invocation import ToolDefinition
from tracegrade_evals.text_cache import text_cache

_ID_WORDS = frozenset({"id", "uuid", "guid", "sku", "identifier"})
_NUMBER_WORDS = frozenset({"number", "no", "num", "code", "ref", "reference"})
_RECORDS = frozenset(
    {"order", "account", "tracking", "flight", "confirmation", "invoice", "ticket", "booking", "reservation"}
    | {"policy", "serial", "case", "claim", "customer", "user", "member", "transaction", "shipment", "coupon", "promo"}
)
# A model knows these without being told.
_COMMON_KNOWLEDGE = frozenset(
    {"model", "region", "zone", "timezone", "locale", "language", "currency", "country", "cve", "cwe", "arxiv", "rfc"}
)
_THROWAWAY = frozenset({"idempotency", "correlation", "dedup", "deduplication", "nonce", "temp", "temporary"})
_CREATES = frozenset({"create", "new", "register", "insert", "upsert", "save", "write", "put", "store", "generate"})
_RENAMES = frozenset({"rename", "copy", "clone", "duplicate", "fork"})
_SHAPE = re.compile(r"(?=\D*\d)\S{3,128}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T.*)?")
_INVITATION = re.compile(r"\b(?:generate|choose|make up|invent) (?:an?|one|any)\b|\byour (?:own )?choice\b", re.I)


def identifiers(args: Any) -> Iterator[tuple[str, str]]:
    """Yield the name and the value of each argument, at any depth, that is named and shaped like an identifier."""
    pending = [("", args)]
    for name, value in pending:
        if isinstance(value, dict):
            pending.extend(value.items())
        elif isinstance(value, list):
            pending.extend((name, item) for item in value)
        elif isinstance(name, str) and _names_a_record(name) and not isinstance(value, bool):
            text = as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
            if _SHAPE.fullmatch(text) and not _DATE.fullmatch(text):
                yield name, text


def may_be_coined(name: str, tool: str, definition: ToolDefinition | None) -> bool:
    """Say whether the agent is entitled to invent this argument, as for a record that the call creates."""
    if _is_coined_by_name(name, tool):
        return True
    properties = definition.parameters.get("properties") if definition and definition.parameters else None
    declared = properties.get(name) if isinstance(properties, dict) else None
    return isinstance(declared, dict) and _INVITATION.search(str(declared.get("description"))) is not None


@text_cache(1024)
def _names_a_record(name: str) -> bool:
    words = _singular_words(name)
    if not words or not _COMMON_KNOWLEDGE.isdisjoint(words):
        return False
    if len(words) == 1:
        return words[0] in _ID_WORDS or words[0] in _RECORDS
    return words[-1] in _ID_WORDS or (words[-1] in _NUMBER_WORDS and words[-2] in _RECORDS)


@text_cache(1024)
def _is_coined_by_name(name: str, tool: str) -> bool:
    subject = set(_singular_words(name)) - _ID_WORDS - _NUMBER_WORDS
    action = _singular_words(tool)
    if not _THROWAWAY.isdisjoint(subject):
        return True
    if subject - {"client"} in ({"request"}, {"trace"}, {"session"}, {"call"}):
        # These label the call itself, unless the tool is about them, as `get_request` is.
        return subject.isdisjoint(action) or not _CREATES.isdisjoint(action)
    if not _RENAMES.isdisjoint(action):
        return not subject.isdisjoint(("new", "target", "destination"))
    if not _CREATES.isdisjoint(action):
        # `create_order_note` may coin a note's id, but not the order's.
        return not subject or "new" in subject or action[-1] in subject
    return not subject and not {"add", "todo", "plan"}.isdisjoint(action) and "to" not in action


def _singular_words(name: str) -> list[str]:
    return [word.removesuffix("s") for word in name_words(name.replace("IDs", "Ids"))]
