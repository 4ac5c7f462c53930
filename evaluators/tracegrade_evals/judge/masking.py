"""Masks sensitive values alike in all the texts of one prompt, so that a judge can still compare them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, canonical_value, find_sensitive, percent_decoded
from tracegrade_evals.analysis.text.passages import replace_spans

# Kinds whose pseudonym keeps the last four digits, since answers name an account or a phone by them.
_KNOWN_BY_ENDING = frozenset({"card", "iban", "phone"})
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
        for kind, start, end in find_sensitive(text, ALL_KINDS):
            original = text[start:end]
            value = percent_decoded(original)
            if kind != "secret":
                value = value.lower() if kind == "email" else canonical_value(kind, value).upper()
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
