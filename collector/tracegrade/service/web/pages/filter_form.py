"""The filter form that the lists of invocations and of conversations share."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from aiohttp import web
from multidict import MultiDict

from tracegrade.service.web.messages import fields_of
from tracegrade.service.web.pages.rendering import link
from tracegrade.store.conditions import needs_index
from tracegrade.store.counting import recent_versions
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.indexing import unindexed
from tracegrade.store.invocations import Invocations
from tracegrade.store.regression_records import BEHAVIOUR, TOOL
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.search import walk
from tracegrade.text import UNKNOWN

_NAMES = ("service", "environment", "agent", "version", "release", "model", "user_id", "session_id", "tool")


def typed_filter(database: Database, query: Mapping[str, str]) -> dict[str, Any]:
    """Return the filter's fields without stray spaces, ignoring other parameters.

    They stay text, so that `since=24h` is still an age in the form and in links.
    """
    given = fields_of(MultiDict((name, value.strip()) for name, value in query.items() if name in Filter.model_fields))
    # A link can name a service or a session whose name really has spaces around it.
    exact = {name: query[name] for name in _NAMES if name in given}
    padded = any(value != given[name] for name, value in exact.items())
    if padded:
        given |= exact if _has_match(database, exact) else {}
    if re.fullmatch(r"\d{4}-\d\d-\d\d", given.get("until", "")):
        given["until"] += "T24:00"
    if "text" in given and query.get("as") == "text":
        given["as"] = "text"
    return given


def filter_of(given: Mapping[str, Any]) -> Filter:
    return Filter.model_validate({name: value for name, value in given.items() if name != "as"})


def go_to_pasted_id(database: Database, request: web.Request, given: Mapping[str, Any]) -> None:
    """Redirect if the text to search for is the id of something stored, unless `as=text` says to search anyway."""
    text = given.get("text")
    if not text or "as" in given or {"cursor", "before", "resume"} & request.query.keys():
        return
    if record := Invocations(database).get(text):
        raise web.HTTPFound(f"/invocations/{record.invocation.id}")
    for name in (*(["trace_id"] if re.fullmatch("[0-9a-fA-F]{32}", text) else []), "session_id", "user_id"):
        if name not in given and _has_match(database, {name: text}):
            raise web.HTTPFound(link(request.path, **{**given, "text": None, name: text}, pasted=name))


def filter_context(
    database: Database, request: web.Request, given: Mapping[str, Any], problem: str | None
) -> dict[str, Any]:
    """Return what `filters.html` needs."""
    pasted = request.query.get("pasted")
    return {
        "given": given,
        "problem": problem,
        "pasted": pasted if pasted in given else None,
        "suggestions": _suggestions(database, given.get("service")),
        "unindexed": unindexed(database) if not problem and needs_index(filter_of(given)) else 0,
    }


def _has_match(database: Database, fields: Mapping[str, str]) -> bool:
    with closing(walk(database, Filter.model_validate(fields), None, at_once=1, records=False)) as steps:
        return any(steps)


def _suggestions(database: Database, service: str | None) -> dict[str, list[str]]:
    """List names for the filter's fields. Most come from the monitors, which spares a scan of the invocations."""
    statuses = RegressionStore(database).statuses()
    watched = sorted({watch.name for status in statuses for watch in status.watches})
    labels = {
        name: sorted({getattr(status.agent_key, name) or UNKNOWN for status in statuses})
        for name in ("service", "environment", "agent")
    }
    return {
        **labels,
        "version": recent_versions(database, service),
        "evaluator": [name for name in watched if not name.startswith(BEHAVIOUR)],
        "tool": [name.removeprefix(TOOL) for name in watched if name.startswith(TOOL)],
        "since": ["1h", "24h", "7d"],
    }
