"""Finds text in stored records. There is no index, as one would cost more to write than the records do."""

from __future__ import annotations

import msgspec

from tracegrade.store.compression import unpack
from tracegrade.store.record import Record, decode
from tracegrade_evals.safety import flatten


class TextSearch:
    """Looks, in any case, at what was said in the turn, its calls, and the reasons of its results."""

    def __init__(self, text: str) -> None:
        self._text = text.casefold()
        self._encoded = msgspec.json.encode(self._text.encode(errors="replace").decode())[1:-1]

    def match(self, stored: bytes) -> Record | None:
        # Most records are ruled out without being parsed.
        data = unpack(stored)
        if self._encoded not in (data.lower() if data.isascii() else data.decode().casefold().encode()):
            return None
        record = decode(stored)
        turn = record.invocation
        texts = [turn.user_text, turn.final_response, turn.error, *turn.interim_responses, *turn.context]
        texts += [flatten(value) for call in turn.tool_calls for value in (call.name, call.args, call.result)]
        texts += [result.reason for result in record.results]
        return record if any(text and self._text in text.casefold() for text in texts) else None
