"""Finds the support of a value that is masked in the answer and clear in the evidence, or the other way round."""

from __future__ import annotations

from collections.abc import Sequence

from tracegrade_evals.analysis.personal.placeholders import is_masked, stands_for
from tracegrade_evals.analysis.personal.supplied import user_gave_unlabelled
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.analysis.values.claim import Claim
from tracegrade_evals.analysis.values.prose import prose
from tracegrade_evals.analysis.values.source import EvidenceIndex

# Among more placeholders than this, one would fit a value by chance.
_MAX_PLACEHOLDERS = 20


def not_hidden_by_masking(analysis: Analysis, claims: list[Claim], sources: Sequence[EvidenceIndex]) -> list[Claim]:
    """Leave out the claims that the evidence had before masking, which needs a label to recognise some values."""
    if not claims:
        return claims
    answer = prose(analysis)
    masked = [each for source in sources for each in sorted(source.placeholders)][:_MAX_PLACEHOLDERS]
    # Every placeholder has an underscore.
    if not masked and "_" not in answer:
        return claims
    return [claim for claim in claims if not _is_hidden(analysis, claim, answer[claim.start : claim.end], masked)]


def _is_hidden(analysis: Analysis, claim: Claim, written: str, masked: Sequence[str]) -> bool:
    if is_masked(f"[{written}]"):
        return user_gave_unlabelled(analysis, f"[{written}]")
    if claim.tail:
        # These keep no ending, so "ending in 4399" cannot be checked.
        return any(each.startswith(("[national_id", "[phone")) for each in masked)
    return not (claim.money or claim.percent) and len(written) > 2 and any(stands_for(each, written) for each in masked)
