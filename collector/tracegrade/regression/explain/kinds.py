"""Adds to an explanation the kinds of request that the detectors found to do badly."""

from __future__ import annotations

from msgspec.structs import replace

from tracegrade.regression.wording import quoted
from tracegrade.store.regression_records import NEW_KIND, Explanation, Finding, KindDrop, Regression, Suspect

_REQUEST_ATTRIBUTE = "request"


def explanation_with_kinds(regression: Regression) -> Explanation:
    """Return the explanation, with each kind as a suspect after any other: those were found within the kinds."""
    drop, explanation = regression.drop, regression.explanation
    if not drop.kinds:
        return explanation
    is_new = regression.evaluator.startswith(NEW_KIND)
    losses = [abs(kind.before.value - kind.after.value) * kind.after.count for kind in drop.kinds]
    suspects = [
        Suspect(
            attribute=_REQUEST_ATTRIBUTE,
            value=kind.name,
            explains=loss / (sum(losses) or 1),
            share_before=0.0 if is_new else _share(kind.before.count, drop.before.count),
            share_after=_share(kind.after.count, drop.count + is_new * drop.before.count),
            level_with=kind.after,
        )
        for kind, loss in zip(drop.kinds, losses, strict=True)
    ]
    sentences = [_sentence(regression, kind, is_new) for kind in drop.kinds]
    sentences += [] if is_new else ["Other requests held their level."]
    sentences += [explanation.summary] if explanation.suspects else []
    return replace(
        explanation, finding=Finding.SUSPECT, suspects=(*explanation.suspects, *suspects), summary=" ".join(sentences)
    )


def _sentence(regression: Regression, kind: KindDrop, is_new: bool) -> str:
    before, after = (quoted(regression.drop.measure, level) for level in (kind.before, kind.after))
    if is_new:
        return f'Requests like "{kind.name}" are new, and pass {after} against {before} for the rest.'
    return f'Requests like "{kind.name}" fell from {before} to {after}.'


def _share(part: int, whole: int) -> float:
    return min(1.0, part / max(1, whole))
