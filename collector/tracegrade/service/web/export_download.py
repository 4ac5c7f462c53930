"""`/export` and `/api/v1/export`: a selection of invocations as a zip of evalset files, and its preview."""

from __future__ import annotations

import asyncio
import io
import json
import zipfile
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from aiohttp import web
from multidict import MultiDict
from pydantic import Field

from tracegrade.config import Config
from tracegrade.errors import InputError
from tracegrade.service.web.messages import fields_of, form_body, json_body
from tracegrade.service.web.pages.rendering import render
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade.store.search import scan
from tracegrade.text import counted

if TYPE_CHECKING:
    from tracegrade.workflows.export.build import Export

_MAX_INVOCATIONS = 1000


class _Selection(Filter):
    ids: list[str] | None = Field(default=None, min_length=1, max_length=_MAX_INVOCATIONS)
    eval_set_id: str
    mask: bool = True
    keep: list[Annotated[str, Field(max_length=1000)]] | None = Field(default=None, max_length=1000)
    reviewed_only: bool = False


def export_routes(database: Database, config: Callable[[], Config]) -> list[web.RouteDef]:
    # This process also receives spans, and several exports at once would starve that.
    one_at_a_time = asyncio.Lock()

    def build(selection: _Selection, records: list[Record]) -> Export:
        from tracegrade.workflows.export.build import build_export

        return build_export(
            database,
            records,
            selection.eval_set_id,
            mask=selection.mask,
            keep=[*config().export.keep, *(selection.keep or ())],
            reviewed_only=selection.reviewed_only,
            ticked=bool(selection.ids),
        )

    def archive(selection: _Selection) -> bytes:
        records, absent = _records(database, selection)
        if absent:
            raise InputError(f"there is no invocation {absent[0][:64]!r}")
        return _zipped(build(selection, records))

    def preview_page(request: web.Request, selection: _Selection) -> web.Response:
        records, absent = _records(database, selection)
        export = build(selection, records)
        # Of one value's replacements, a typed one is shown.
        replacements = sorted((each for case in export.added for each in case.replacements), key=lambda r: r.typed)
        return render(
            request,
            "export_preview.html",
            selection=selection,
            filters=selection.model_dump(mode="json", include=set(Filter.model_fields), exclude_none=True),
            ids=[record.invocation.id for record in records],
            absent=absent,
            export=export,
            masked=list({each.original: each for each in replacements}.values()),
            counted=counted,
            json_text=partial(json.dumps, ensure_ascii=False),
            always_kept=config().export.keep,
        )

    async def download(given: object) -> web.Response:
        selection = _Selection.model_validate(given)
        async with one_at_a_time:
            body = await asyncio.to_thread(archive, selection)
        headers = {
            "Content-Disposition": f'attachment; filename="{selection.eval_set_id}.zip"',
            "Cache-Control": "no-store",
        }
        return web.Response(body=body, content_type="application/zip", headers=headers)

    async def from_form(request: web.Request) -> web.Response:
        return await download(_given(await form_body(request)))

    async def from_json(request: web.Request) -> web.Response:
        return await download(await json_body(request))

    async def preview(request: web.Request) -> web.Response:
        given = _given(await form_body(request) if request.method == "POST" else MultiDict(request.query))
        if given["ids"]:
            unticked = given.get("without", "").split()
            given["ids"] = [each for each in given["ids"] if each not in unticked]
        known = {name: value for name, value in given.items() if name in _Selection.model_fields}
        selection = _Selection.model_validate({"eval_set_id": "triage", **known})
        async with one_at_a_time:
            return await asyncio.to_thread(preview_page, request, selection)

    return [
        web.post("/export", from_form),
        web.post("/api/v1/export", from_json),
        web.get("/export/preview", preview),
        web.post("/export/preview", preview),
    ]


def _given(fields: MultiDict[str]) -> dict[str, Any]:
    ids = list(dict.fromkeys(fields.popall("id", ()))) or None
    lines = (line.strip() for each in fields.popall("keep", ()) for line in each.splitlines())
    keep = list(dict.fromkeys(filter(None, lines)))
    return {"ids": ids, "keep": keep, **fields_of(fields)}


def _zipped(export: Export) -> bytes:
    summary = "\n".join(export.summary)
    if not export.files:
        raise InputError(f"there is nothing to export:\n{summary}")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {**export.files, "summary.txt": f"{summary}\n".encode()}.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _records(database: Database, selection: _Selection) -> tuple[list[Record], list[str]]:
    """Return the selected records, and the ids that were asked for but are not stored."""
    from tracegrade.workflows.export.build import check_set_id

    check_set_id(selection.eval_set_id)
    if selection.ids:
        found = {wanted: Invocations(database).get(wanted) for wanted in selection.ids}
        distinct = {record.invocation.id: record for record in found.values() if record}
        return list(distinct.values()), [wanted for wanted, record in found.items() if record is None]
    records = list(islice(scan(database, selection), _MAX_INVOCATIONS + 1))
    if len(records) > _MAX_INVOCATIONS and selection.reviewed_only and not selection.review:
        return _records(database, selection.model_copy(update={"review": "any"}))
    if not records:
        raise InputError("no invocation matches the filter")
    if len(records) > _MAX_INVOCATIONS:
        raise InputError(f"over {_MAX_INVOCATIONS:,} invocations match; narrow the filter, or run `tracegrade export`")
    return records, []
