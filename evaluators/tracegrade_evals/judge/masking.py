"""PromptMasker sensitive values alike in all the texts of one prompt, so that a judge can still compare them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from tracegrade_evals.analysis.personal.sensitive import find_sensitive
from tracegrade_evals.analysis.text.passages import replace_spans
from tracegrade_evals.analysis.text.words import plain_digits

_SEPARATORS = re.compile(r"[\W_]")
# Kinds whose pseudonym keeps the last four digits, since answers name an account by them.
_KNOWN_BY_ENDING = frozenset({"card", "iban"})
_MIN_REPEAT_LENGTH = 6


class PromptMasker:
    """Replaces each distinct sensitive value in some texts with a numbered pseudonym, such as `[secret 2]`."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._by_value: dict[str, str] = {}
        self._by_text: dict[str, str] = {}
        self._spans = {text: list(self._recognised(text)) for text in dict.fromkeys(texts)}
        # Also mask each value's other occurrences: a password is recognised only where it has a label.
        for text, spans in self._spans.items():
            spans[:] = sorted({*spans, *self._repeated(text)}, key=lambda span: (span[0], -span[1], span[2]))

    def apply(self, text: str, start: int = 0, end: int | None = None) -> str:
        """Return one of the texts, or a slice of it, masked. A value that the slice only touches is masked too."""
        # Replace lone surrogates, which cannot be sent as UTF-8.
        return replace_spans(text, self._spans[text], start, end).encode(errors="replace").decode()

    def _recognised(self, text: str) -> Iterator[tuple[int, int, str]]:
        for kind, start, end in find_sensitive(text):
            original = text[start:end]
            value = original if kind == "secret" else _SEPARATORS.sub("", plain_digits(original)).upper()
            ending = f" ending {value[-4:]}" if kind in _KNOWN_BY_ENDING else ""
            pseudonym = self._by_value.setdefault(value, f"[{kind} {len(self._by_value) + 1}{ending}]")
            self._by_text |= {each: pseudonym for each in (original, value) if len(each) >= _MIN_REPEAT_LENGTH}
            yield start, end, pseudonym

    def _repeated(self, text: str) -> Iterator[tuple[int, int, str]]:
        for original, pseudonym in self._by_text.items():
            end = 0
            while (start := text.find(original, end)) >= 0:
                end = start + len(original)
                yield start, end, pseudonym
