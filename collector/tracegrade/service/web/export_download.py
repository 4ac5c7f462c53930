"""`/export` and `/api/v1/export`: a selection of invocations as a zip of evalset files."""

from __future__ import annotations

import asyncio
import io
import zipfile
from itertools import islice

from aiohttp import web
from pydantic import Field

from tracegrade.errors import InputError
from tracegrade.service.web.messages import form_body, json_body
from tracegrade.store.database import Database
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade.store.search import Filter, scan

_MAX_INVOCATIONS = 1000


class _Selection(Filter):
    ids: list[str] | None = Field(default=None, min_length=1, max_length=_MAX_INVOCATIONS)
    eval_set_id: str
    mask: bool = True
    reviewed_only: bool = False


def export_routes(database: Database) -> list[web.RouteDef]:
    # This process also receives spans, and several exports at once would starve that.
    one_at_a_time = asyncio.Lock()

    async def download(given: object) -> web.Response:
        selection = _Selection.model_validate(given)
        async with one_at_a_time:
            archive = await asyncio.to_thread(_archive, database, selection)
        headers = {
            "Content-Disposition": f'attachment; filename="{selection.eval_set_id}.zip"',
            "Cache-Control": "no-store",
        }
        return web.Response(body=archive, content_type="application/zip", headers=headers)

    async def from_form(request: web.Request) -> web.Response:
        fields = await form_body(request)
        ids = fields.popall("id", None)
        return await download({"ids": ids, **{name: value for name, value in fields.items() if value}})

    async def from_json(request: web.Request) -> web.Response:
        return await download(await json_body(request))

    return [web.post("/export", from_form), web.post("/api/v1/export", from_json)]


def _archive(database: Database, selection: _Selection) -> bytes:
    from tracegrade.workflows.export.build import build_export, check_set_id

    check_set_id(selection.eval_set_id)
    export = build_export(
        database,
        _records(database, selection),
        selection.eval_set_id,
        mask=selection.mask,
        reviewed_only=selection.reviewed_only,
    )
    summary = "\n".join(export.summary)
    if not export.files:
        raise InputError(f"there is nothing to export:\n{summary}")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {**export.files, "summary.txt": f"{summary}\n".encode()}.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _records(database: Database, selection: _Selection) -> list[Record]:
    if selection.ids:
        invocations, found = Invocations(database), {}
        for wanted in selection.ids:
            if (record := invocations.get(wanted)) is None:
                raise InputError(f"there is no invocation {wanted[:64]!r}")
            found[record.invocation.id] = record
        return list(found.values())
    records = list(islice(scan(database, selection), _MAX_INVOCATIONS + 1))
    if not records:
        raise InputError("no invocation matches the filter")
    if len(records) > _MAX_INVOCATIONS:
        raise InputError(f"over {_MAX_INVOCATIONS:,} invocations match; narrow the filter, or run `tracegrade export`")
    return records
