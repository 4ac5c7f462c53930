"""What `calibrate` finds. The fields are the keys of `--json`: they may be added to, but never renamed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from tracegrade.errors import InputError
from tracegrade.grading.checks import Check
from tracegrade.text import counted, printable
from tracegrade.workflows.calibrate.examples import Example, conversations_of
from tracegrade.workflows.calibrate.intervals import Estimate, Figures, auroc_of, figures_of, share_of
from tracegrade.workflows.calibrate.measures import Point, best_threshold, fleiss_kappa, held_out
from tracegrade_evals import Outcome, Result

_MIN_PER_LABEL = 2
_MIN_TO_CHOOSE_THRESHOLD = 5
_RECOMMENDED_PER_LABEL = 30
_MAX_DISAGREEMENTS = 10


@dataclass(frozen=True, slots=True)
class UnscoredGroup:
    """The examples that got no score, for one outcome and reason code."""

    outcome: Outcome
    code: str | None
    good: int
    bad: int
    reason: str | None
    """That of the first."""


@dataclass(frozen=True, slots=True)
class Suggestion:
    """The best threshold, with cross-validated figures for choosing it that way."""

    threshold: float
    held_out: Figures


@dataclass(frozen=True, slots=True)
class SelfAgreement:
    """How well repeated runs of the evaluator agree with each other."""

    repeats: int
    invocations: int
    """Those that were scored at least twice."""
    unanimous: Estimate | None
    kappa: float | None
    mean_score_range: float


@dataclass(frozen=True, slots=True)
class Disagreement:
    """An example whose verdict differs from its label."""

    id: str | None
    line: int | None
    label: str
    outcome: Outcome
    score: float
    reason: str | None
    note: str | None
    user_text: str | None
    final_response: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class CalibrationReport:
    """How well one evaluator agrees with the labels."""

    evaluator: str
    version: str
    invocations: int
    scored: int
    skipped: int
    errors: int
    conversations: int
    unscored: list[UnscoredGroup]
    auroc: Estimate | None
    threshold: float
    figures: Figures
    suggested: Suggestion | None
    self_agreement: SelfAgreement | None
    disagreements: list[Disagreement]
    notes: list[str]


def require_both_labels(examples: Sequence[Example], what: str, why: str = "") -> None:
    bad = sum(example.bad for example in examples)
    if min(bad, len(examples) - bad) < _MIN_PER_LABEL:
        raise InputError(
            f"{what} {len(examples) - bad:,} good and {bad:,} bad invocations. Calibrating needs at least "
            f"{_MIN_PER_LABEL} of each, and {_RECOMMENDED_PER_LABEL} of each to say much.{why}"
        )


def report_on(check: Check, examples: Sequence[Example], results: Sequence[Result]) -> CalibrationReport:
    """Build the report. `results` holds one run after another; figures use the first, as traffic is graded once."""
    first, conversations = results[: len(examples)], conversations_of(examples)
    scored = [
        (example, result, Point(conversation, example.bad, result.score, result.failed))
        for example, result, conversation in zip(examples, first, conversations, strict=True)
        if result.score is not None
    ]
    unscored = _unscored(examples, first)
    causes = "".join(f"\n  {printable(describe(each))}" for each in unscored[:5])
    require_both_labels([example for example, _, _ in scored], f"{check.name} scored", causes)
    points = [point for _, _, point in scored]
    threshold, outcomes = check.evaluator.threshold, Counter(result.outcome for result in first)
    rarer_count = min(len({point.conversation for point in points if point.bad is bad}) for bad in (False, True))
    best = best_threshold(points, threshold) if rarer_count >= _MIN_TO_CHOOSE_THRESHOLD else None
    return CalibrationReport(
        evaluator=check.name,
        version=check.version,
        invocations=len(examples),
        scored=len(points),
        skipped=outcomes[Outcome.SKIPPED],
        errors=outcomes[Outcome.ERROR],
        conversations=len({point.conversation for point in points}),
        unscored=unscored,
        auroc=auroc_of(points),
        threshold=threshold,
        figures=figures_of(points),
        suggested=None if best is None else Suggestion(best, figures_of(held_out(points, threshold))),
        self_agreement=_self_agreement(conversations, results),
        disagreements=_disagreements(scored),
        notes=_notes(rarer_count, best),
    )


def describe(unscored: UnscoredGroup) -> str:
    outcome = "skipped" if unscored.outcome is Outcome.SKIPPED else "in error"
    return f"{unscored.good:,} good and {unscored.bad:,} bad {outcome} ({unscored.code}): {unscored.reason}"


def _unscored(examples: Sequence[Example], results: Sequence[Result]) -> list[UnscoredGroup]:
    groups: dict[tuple[Outcome, str | None], tuple[str | None, Counter[bool]]] = {}
    for example, result in zip(examples, results, strict=True):
        if result.score is None:
            groups.setdefault((result.outcome, result.code), (result.reason, Counter()))[1][example.bad] += 1
    found = [UnscoredGroup(*key, bad[False], bad[True], reason) for key, (reason, bad) in groups.items()]
    return sorted(found, key=lambda each: -each.good - each.bad)


def _self_agreement(conversations: Sequence[int], results: Sequence[Result]) -> SelfAgreement | None:
    count = len(conversations)
    unanimous, verdicts, ranges = [], [], []
    for index, conversation in enumerate(conversations):
        runs = [(result.score, result.failed) for result in results[index::count] if result.score is not None]
        if len(runs) > 1:
            verdicts.append([failed for _, failed in runs])
            unanimous.append((conversation, len(set(verdicts[-1])) == 1))
            ranges.append(max(runs)[0] - min(runs)[0])
    if not verdicts:
        return None
    return SelfAgreement(
        len(results) // count, len(verdicts), share_of(unanimous), fleiss_kappa(verdicts), sum(ranges) / len(ranges)
    )


def _disagreements(scored: Sequence[tuple[Example, Result, Point]]) -> list[Disagreement]:
    """Return the worst false negatives and false positives, alternating so that neither kind hides the other."""
    wrong = [
        Disagreement(
            example.invocation.id,
            example.line,
            "bad" if example.bad else "good",
            result.outcome,
            point.score,
            result.reason,
            example.note,
            example.invocation.user_text,
            example.invocation.final_response,
        )
        for example, result, point in scored
        if point.bad != point.failed
    ]
    false_negatives = sorted((each for each in wrong if each.label == "bad"), key=lambda each: -each.score)
    false_positives = sorted((each for each in wrong if each.label == "good"), key=lambda each: each.score)
    return [each for each in chain.from_iterable(zip_longest(false_negatives, false_positives)) if each][
        :_MAX_DISAGREEMENTS
    ]


def _notes(rarer_count: int, best: float | None) -> list[str]:
    notes = []
    if rarer_count < _RECOMMENDED_PER_LABEL:
        few = counted(rarer_count, "conversation")
        notes.append(
            f"The rarer label is in only {few}. Go by the intervals, and label {_RECOMMENDED_PER_LABEL} or more."
        )
    if rarer_count < _MIN_TO_CHOOSE_THRESHOLD:
        notes.append(f"Choosing a threshold needs each label in at least {_MIN_TO_CHOOSE_THRESHOLD} conversations.")
    elif best is None:
        notes.append("No threshold agrees with the labels better than chance.")
    return notes
