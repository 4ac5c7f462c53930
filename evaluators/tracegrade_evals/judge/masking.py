"""Masks sensitive values alike in all the texts of one prompt, so that a judge can still compare them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from tracegrade_evals.analysis.personal.sensitive import find_sensitive
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.analysis.text.words import plain_digits

_SEPARATORS = re.compile(r"[\W_]")
# Answers name an account by its last digits, which must stay checkable.
_KNOWN_BY_ENDING = frozenset({"card", "iban"})
_SHORTEST_SOUGHT = 6


class Masks:
    """Gives each distinct value in the texts a numbered stand-in, such as `[secret 2]`."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._by_value: dict[str, str] = {}
        self._by_spelling: dict[str, str] = {}
        self._spans = {text: list(self._recognised(text)) for text in dict.fromkeys(texts)}
        # A password is recognised by its label, but must be hidden where it stands without one too.
        for text, spans in self._spans.items():
            spans[:] = sorted({*spans, *self._repeated(text)}, key=lambda span: (span[0], -span[1], span[2]))

    def apply(self, text: str, start: int = 0, end: int | None = None) -> str:
        """Return one of the texts, or a slice of it, masked. A value that the slice only touches is masked too."""
        # Half a surrogate pair cannot be sent as UTF-8.
        return replace_spans(text, self._spans[text], start, end).encode(errors="replace").decode()

    def _recognised(self, text: str) -> Iterator[tuple[int, int, str]]:
        for kind, start, end in find_sensitive(text):
            spelling = text[start:end]
            value = spelling if kind == "secret" else _SEPARATORS.sub("", plain_digits(spelling)).upper()
            ending = f" ending {value[-4:]}" if kind in _KNOWN_BY_ENDING else ""
            stand_in = self._by_value.setdefault(value, f"[{kind} {len(self._by_value) + 1}{ending}]")
            self._by_spelling |= {each: stand_in for each in (spelling, value) if len(each) >= _SHORTEST_SOUGHT}
            yield start, end, stand_in

    def _repeated(self, text: str) -> Iterator[tuple[int, int, str]]:
        for spelling, stand_in in self._by_spelling.items():
            end = 0
            while (start := text.find(spelling, end)) >= 0:
                end = start + len(spelling)
                yield start, end, stand_in
