"""Values that programmers know by heart, and that only restate what the evidence says in words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from http import HTTPStatus

from tracegrade_evals.analysis.text.patterns import Prefilter
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.values.claim import Claim
from tracegrade_evals.analysis.values.source import Source

_IN_WORDS = {
    **{str(status.value): "".join(words(status.phrase)) for status in HTTPStatus if status >= HTTPStatus.BAD_REQUEST},
    "127.0.0.1": "localhost",
}
_OF_A_STATUS = re.compile(r"\b(?:http|status|error|response|return|respond)", re.IGNORECASE)
_LOCAL_URL = re.compile(r"http://(?:localhost|127\.0\.0\.1):([0-9]{2,5})/?")
# The name of a format, a word size and a file mode are no facts about the user's records.
_NOTATION = re.compile(
    r"\b(?:ISO[ -]?(?:8601|8859(?:-[0-9]{1,2})?|639|3166|4217)|IEEE[ -]754|RFC[ -]?3339|PEP[ -]?8"
    r"|(?:8|16|32|64)-bit|chmod (?:-R )?[0-7]{3,4})\b"
)
_notation_in = Prefilter({"notation": _NOTATION.pattern})
_NEARBY = 24


def conventional(claims: Sequence[Claim], answer: str, sources: Sequence[Source]) -> set[int]:
    """Return where those claims start that are such values."""
    has_notation = bool(_notation_in(answer))
    return {claim.start for claim in claims if _is_conventional(claim, answer, sources, has_notation)}


def _is_conventional(claim: Claim, answer: str, sources: Sequence[Source], has_notation: bool) -> bool:
    if claim.money or claim.percent:
        return False
    value = answer[claim.start : claim.end]
    around = max(0, claim.start - _NEARBY), claim.end + _NEARBY
    if (phrase := _IN_WORDS.get(value)) and (not value.isdigit() or _OF_A_STATUS.search(answer, *around)):
        return any(source.spells(phrase) for source in sources)
    if local := _LOCAL_URL.fullmatch(value):
        return any(local[1] in source.vocabulary for source in sources)
    return has_notation and any(
        m.start() <= claim.start and claim.end <= m.end() for m in _NOTATION.finditer(answer, *around)
    )
