"""Remembers the long lists of messages that were read last, as the next model call mostly sends one of them again."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from threading import Lock

from msgspec.structs import replace

from tracegrade.assembly.dialects.model import ChatMessage

MIN_CHARS = 16 << 10
_MAX_CHARS = 2 << 20
_MAX_LISTS = 32


class Prefixes:
    """JSON arrays, each with the messages that it holds. Those are copied in and out, as dialects change them."""

    def __init__(self) -> None:
        self._known: deque[tuple[str, list[ChatMessage]]] = deque(maxlen=_MAX_LISTS)
        self._lock = Lock()

    def take(self, text: str) -> tuple[list[ChatMessage], str]:
        """Remove a known array that the text continues. Return its messages, and an array of the rest."""
        with self._lock:
            for at, (opening, messages) in enumerate(self._known):
                if text[len(opening) : len(opening) + 2] in (", ", ",{") and text.startswith(opening):
                    del self._known[at]
                    return messages, f"[{text[len(opening) + 1 :]}"
        return [], text

    def keep(self, text: str, messages: list[ChatMessage]) -> list[ChatMessage]:
        """Keep an array with its messages, and return a copy of them."""
        if len(text) > _MAX_CHARS or not (messages and text.endswith("]")):
            return messages
        copies = _copies(messages)
        with self._lock:
            self._known.appendleft((text[:-1], messages))
            while sum([len(opening) for opening, _ in self._known]) > _MAX_CHARS:
                self._known.pop()
        return copies


def _copies(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    copies = list(map(replace, messages))
    for message in copies:
        if message.requests:
            message.requests = tuple(map(replace, message.requests))
        if message.replies:
            message.replies = tuple(map(replace, message.replies))
    return copies
