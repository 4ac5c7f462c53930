"""Says what a regression goes with, why its invocations fail, and which ones to read."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from tracegrade.config.model import Regressions
from tracegrade.regression.explain.loading import TopicOf, load_samples
from tracegrade.regression.explain.releases import blamed, later_releases, with_releases
from tracegrade.regression.explain.samples import RELEASE_ATTRIBUTES, Attribute, Sample, loss_of, weighted
from tracegrade.regression.explain.suspects import Ranking, rank
from tracegrade.regression.wording import quoted
from tracegrade.store.database import Database
from tracegrade.store.regression_records import NEW_KIND, Drop, Explanation, Finding, Reason, Regression

_MAX_REASONS = 5
_MAX_EXAMPLES = 5
_MAX_REASON_LENGTH = 300
_SHARE_TO_OVERTURN = 0.75


def explain(
    database: Database, regression: Regression, settings: Regressions, topic_of: TopicOf | None = None
) -> Explanation:
    """Explain a regression from its timeline and stored invocations.

    An earlier finding is kept if retention has deleted much of the history that showed it.
    """
    earlier, drop = regression.explanation, regression.drop
    samples = load_samples(database, regression, settings.attributes, topic_of)
    found = explain_samples(samples, drop)
    kinds = frozenset(kind.id for kind in drop.kinds)
    if regression.evaluator.startswith(NEW_KIND):  # Nothing changed in the agent, and the drop names the kind.
        return Explanation(reasons=found.reasons, examples=found.examples, kinds=kinds)
    cleared = {each.release for each in earlier.suspects} - {None, *blamed(drop)}
    if (
        earlier.finding is not Finding.NOTHING_STANDS_OUT
        and found.finding is Finding.NOTHING_STANDS_OUT
        and found.read_before < _SHARE_TO_OVERTURN * earlier.read_before
        and not cleared
    ):
        found = replace(earlier, reasons=found.reasons or earlier.reasons, examples=found.examples or earlier.examples)
    return with_releases(replace(found, kinds=kinds), samples, drop, earlier)


def explain_samples(samples: Sequence[Sample], drop: Drop) -> Explanation:
    ranking = _rank_at_onset(samples, drop)
    after = [sample for sample in samples if sample.at >= ranking.onset and drop.release in (None, sample.release)]
    if not after:
        return Explanation(summary="The store holds none of the invocations since it began.")
    baseline = loss_of(drop.measure, drop.before.value)
    bad = [sample for sample in weighted(after, ranking.onset) if sample.failed or sample.loss > baseline]
    top = Attribute(ranking.suspects[0].attribute, ranking.suspects[0].value) if ranking.suspects else None
    guilty = blamed(drop)
    return Explanation(
        finding=Finding.SUSPECT if top else Finding.TRAFFIC_MIX if ranking.mix_shift else Finding.NOTHING_STANDS_OUT,
        summary=_summary(ranking, drop, after, bad),
        suspects=ranking.suspects,
        # A mean score can fall with nothing failing.
        reasons=_reasons([sample for sample in bad if sample.failed] or bad),
        examples=_examples([sample for sample in bad if top in sample.attributes or sample.release in guilty] or bad),
        read_before=sum(sample.at < drop.began_at for sample in samples),
    )


def _rank_at_onset(samples: Sequence[Sample], drop: Drop) -> Ranking:
    """Rank what began the regression. Later releases would hide the first, so the timeline alone judges them."""
    later = later_releases(drop)
    ranking = rank([sample for sample in samples if sample.release not in later], drop)
    if not later or ranking.suspects or blamed(drop).keys() - later:
        return ranking
    ranking = rank(samples, drop)
    return dataclasses.replace(
        ranking, suspects=tuple(s for s in ranking.suspects if s.attribute not in RELEASE_ATTRIBUTES)
    )


def _summary(ranking: Ranking, drop: Drop, after: Sequence[Sample], bad: Sequence[Sample]) -> str:
    if ranking.suspects:
        top = ranking.suspects[0]
        share = f"{top.share_after:.0%} of traffic"
        if ranking.has_before and abs(top.share_after - top.share_before) >= 0.05:
            share += f", {'up' if top.share_after > top.share_before else 'down'} from {top.share_before:.0%}"
        levels = ""
        if top.level_with and top.level_without and top.level_without.count >= 5:
            own, rest = (quoted(drop.measure, level) for level in (top.level_with, top.level_without))
            levels = f": {own} with it and {rest} without"
        return f"The change goes with {top.attribute} {top.value} ({share}){levels}."
    if part := ranking.mix_shift:
        return (
            f"The traffic mix shifted while each part held steady: {part.attribute} {part.value} "
            f"went from {part.share_before:.0%} to {part.share_after:.0%} of traffic."
        )
    session, turns = Counter(sample.session or sample.id for sample in bad).most_common(1)[0] if bad else (None, 0)
    if turns >= 5 and turns > len(bad) / 2 and any(sample.session != session for sample in after):
        return f"Nothing stands out, but one conversation holds {turns} of the {len(bad)} bad invocations read."
    if not ranking.has_before:
        return "Nothing stands out, and the store holds too little from before it began to show what changed."
    return f"No version, model, instructions, tool or listed attribute stands out in {len(after):,} invocations."


def _reasons(bad: Sequence[Sample]) -> tuple[Reason, ...]:
    by_code = defaultdict(list)
    for sample in bad:
        if sample.code or sample.reason:
            by_code[sample.code, None if sample.code else sample.reason].append(sample)
    total = sum(sample.weight for sample in bad)
    reasons = []
    for (code, _), samples in by_code.items():
        texts = Counter(sample.reason[:_MAX_REASON_LENGTH] for sample in samples if sample.reason)
        share = sum(sample.weight for sample in samples) / total
        reasons.append(Reason(code, share, texts.most_common(1)[0][0] if texts else None))
    return tuple(sorted(reasons, key=lambda reason: -reason.share)[:_MAX_REASONS])


def _examples(bad: Sequence[Sample]) -> tuple[str, ...]:
    """Pick the worst samples, varying the conversation, code, reason and attributes as far as possible."""
    common = Counter(sample.code for sample in bad)
    left = sorted(bad, key=lambda sample: (-common[sample.code], -sample.loss, -sample.at))
    chosen: list[Sample] = []

    def repeats(sample: Sample) -> tuple[int, int, int, int]:
        return (
            sum(sample.session is not None and sample.session == other.session for other in chosen),
            sum(sample.code == other.code for other in chosen),
            sum(sample.reason == other.reason for other in chosen),
            sum(sample.attributes == other.attributes for other in chosen),
        )

    while left and len(chosen) < _MAX_EXAMPLES:
        chosen.append(min(left, key=repeats))
        left.remove(chosen[-1])
    return tuple(sample.id for sample in chosen)
