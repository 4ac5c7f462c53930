"""Says what a regression goes with, why its invocations fail, and which ones to read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from tracegrade.config.model import Regressions
from tracegrade.regression.explain.cases import Case, Trait, harm_of, weighed
from tracegrade.regression.explain.sampling import read_cases
from tracegrade.regression.explain.suspects import Ranking, rank
from tracegrade.regression.wording import amount
from tracegrade.store.database import Database
from tracegrade.store.regression_records import Drop, Explanation, Finding, Reason, Regression

_MOST_REASONS = 5
_MOST_EXAMPLES = 5
_REASON_LENGTH = 300
_SHARE_TO_OVERTURN = 0.75


def explain(database: Database, regression: Regression, settings: Regressions) -> Explanation:
    """A cause that was found outlives the traces that showed it, as a regression may."""
    earlier = regression.explanation
    fresh = explain_cases(read_cases(database, regression, settings.attributes), regression.drop)
    if earlier.finding is Finding.NOTHING_STANDS_OUT or fresh.finding is not Finding.NOTHING_STANDS_OUT:
        return fresh
    if fresh.read_before >= _SHARE_TO_OVERTURN * earlier.read_before:
        return fresh
    return replace(earlier, reasons=fresh.reasons or earlier.reasons, examples=fresh.examples or earlier.examples)


def explain_cases(cases: Sequence[Case], drop: Drop) -> Explanation:
    ranking = rank(cases, drop)
    after = [case for case in cases if case.at >= ranking.onset and drop.release in (None, case.release)]
    if not after:
        return Explanation(summary="The store holds none of the invocations since it began.")
    baseline = harm_of(drop.measure, drop.before.value)
    bad = [case for case in weighed(after, ranking.onset) if case.failed or case.harm > baseline]
    top = Trait(ranking.suspects[0].attribute, ranking.suspects[0].value) if ranking.suspects else None
    return Explanation(
        finding=Finding.SUSPECT if top else Finding.TRAFFIC_MIX if ranking.grown else Finding.NOTHING_STANDS_OUT,
        summary=_summary(ranking, drop, after, bad),
        suspects=ranking.suspects,
        # A mean score can fall with nothing failing.
        reasons=_reasons([case for case in bad if case.failed] or bad),
        examples=_examples([case for case in bad if top in case.traits] or bad),
        read_before=sum(case.at < drop.began_at for case in cases),
    )


def _summary(ranking: Ranking, drop: Drop, after: Sequence[Case], bad: Sequence[Case]) -> str:
    if ranking.suspects:
        top = ranking.suspects[0]
        share = f"{top.share_after:.0%} of traffic"
        if ranking.has_before and abs(top.share_after - top.share_before) >= 0.05:
            share += f", {'up' if top.share_after > top.share_before else 'down'} from {top.share_before:.0%}"
        levels = ""
        if top.level_with and top.level_without and top.level_without.count >= 5:
            own, rest = (amount(drop.measure, level.value) for level in (top.level_with, top.level_without))
            levels = f": {own} with it and {rest} without"
        return f"The change goes with {top.attribute} {top.value} ({share}){levels}."
    if part := ranking.grown:
        return (
            f"The traffic mix shifted while each part held steady: {part.attribute} {part.value} "
            f"went from {part.share_before:.0%} to {part.share_after:.0%} of traffic."
        )
    session, turns = Counter(case.session or case.id for case in bad).most_common(1)[0] if bad else (None, 0)
    if turns >= 5 and turns > len(bad) / 2 and any(case.session != session for case in after):
        return f"Nothing stands out, but one conversation holds {turns} of the {len(bad)} bad invocations read."
    if not ranking.has_before:
        return "Nothing stands out, and the store holds too little from before it began to show what changed."
    return f"No version, model, instructions, tool or listed attribute stands out in {len(after):,} invocations."


def _reasons(bad: Sequence[Case]) -> tuple[Reason, ...]:
    by_code = defaultdict(list)
    for case in bad:
        if case.code or case.reason:
            by_code[case.code, None if case.code else case.reason].append(case)
    total = sum(case.weight for case in bad)
    reasons = []
    for (code, _), cases in by_code.items():
        texts = Counter(case.reason[:_REASON_LENGTH] for case in cases if case.reason)
        share = sum(case.weight for case in cases) / total
        reasons.append(Reason(code, share, texts.most_common(1)[0][0] if texts else None))
    return tuple(sorted(reasons, key=lambda reason: -reason.share)[:_MOST_REASONS])


def _examples(bad: Sequence[Case]) -> tuple[str, ...]:
    """The worst first, each from another conversation and with another reason while there are any."""
    common = Counter(case.code for case in bad)
    left = sorted(bad, key=lambda case: (-common[case.code], -case.harm, -case.at))
    chosen: list[Case] = []

    def repeats(case: Case) -> tuple[int, int, int, int]:
        return (
            sum(case.session is not None and case.session == other.session for other in chosen),
            sum(case.code == other.code for other in chosen),
            sum(case.reason == other.reason for other in chosen),
            sum(case.traits == other.traits for other in chosen),
        )

    while left and len(chosen) < _MOST_EXAMPLES:
        chosen.append(min(left, key=repeats))
        left.remove(chosen[-1])
    return tuple(case.id for case in chosen)
