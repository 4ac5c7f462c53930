"""Finds text in stored records."""

from __future__ import annotations

import msgspec

from tracegrade.store.record import Record
from tracegrade.store.reviews import Review
from tracegrade_evals.safety import flatten

_ASCII = bytes(range(128))


class TextSearch:
    """Finds text, ignoring case, in a turn's messages, tool calls, results' reasons and review note.

    There is no index, as one would cost more to write than the records do.
    """

    def __init__(self, text: str) -> None:
        self._text = text.casefold()
        self._encoded = msgspec.json.encode(self._text.encode(errors="replace").decode())[1:-1]

    def in_review(self, review: bytes | None) -> bool:
        return review is not None and self._text in (msgspec.json.decode(review, type=Review).note or "").casefold()

    def may_be_in(self, data: bytes) -> bool:
        """Look at a record's JSON, which rules most out without parsing them."""
        # Folding Unicode is slow, and needless where all that is not ASCII is punctuation, or in lower case already.
        if data.isascii() or (rest := data.translate(None, _ASCII).decode()).casefold() == rest:
            return self._encoded in data.lower()
        return self._encoded in data.decode().casefold().encode()

    def is_in(self, record: Record) -> bool:
        turn = record.invocation
        texts = [turn.user_text, turn.final_response, turn.error, *turn.interim_responses, *turn.context]
        texts += [result.reason for result in record.results]
        calls = (flatten(value) for call in turn.tool_calls for value in (call.name, call.args, call.result))
        return any(text and self._text in text.casefold() for each in (texts, calls) for text in each)
