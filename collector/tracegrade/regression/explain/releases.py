"""Names as suspects the releases that a regression's timeline shows to have made it worse."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from tracegrade.regression.explain.samples import RELEASE_ATTRIBUTES, Attribute, Sample, loss_of
from tracegrade.regression.wording import quoted
from tracegrade.store.regression_records import Drop, Effect, Explanation, Finding, ReleasePeriod, Suspect

_MAX_IN_SUMMARY = 4


def blamed(drop: Drop) -> dict[str, ReleasePeriod]:
    """Return the first period of each release that made it worse, oldest first."""
    found: dict[str, ReleasePeriod] = {}
    for period in drop.timeline:
        if period.release and period.effect is Effect.WORSE:
            found.setdefault(period.release, period)
    return found


def later_releases(drop: Drop) -> set[str | None]:
    """Return the releases that first came when the level had already fallen, and so cannot have begun it."""
    first = {period.release: period for period in reversed(drop.timeline)}
    return {release for release, period in first.items() if period.inherited} - {drop.release}


def with_releases(found: Explanation, samples: Sequence[Sample], drop: Drop, earlier: Explanation) -> Explanation:
    """Add what was new in each blamed release to the suspects, in the order that they came."""
    periods = blamed(drop)
    named = []
    for release, period in periods.items():
        own, previous = (_usual_attributes(samples, each) for each in (release, period.compared_with))
        new = [each for each in own if each not in previous] if previous else []
        known = [Attribute(each.attribute, each.value) for each in earlier.suspects if each.release == release]
        named += [
            Suspect(attribute=name, value=value, explains=0.0, share_before=0.0, share_after=0.0, release=release)
            for name, value in new or known or [_named(release, own)]
        ]
    taken = {(each.attribute, each.value) for each in named}
    others = [each for each in found.suspects if not each.release and (each.attribute, each.value) not in taken]
    began_it = any(not period.inherited for period in periods.values())
    suspects = named + others if began_it else others + named
    return with_current_levels(replace(found, suspects=tuple(suspects)), drop)


def with_current_levels(explanation: Explanation, drop: Drop) -> Explanation:
    """Bring the blamed releases' figures and the summary up to date. This reads no invocations."""
    periods = blamed(drop)
    names = {each.release: f"{each.attribute} {each.value}" for each in reversed(explanation.suspects)}
    if not periods or not names.keys() >= periods.keys():
        return explanation
    falls = {release: _fall(period, drop) for release, period in periods.items()}
    began_otherwise = all(period.inherited for period in periods.values())
    whole = sum(falls.values())
    if began_otherwise:
        whole += abs(loss_of(drop.measure, drop.after.value) - loss_of(drop.measure, drop.before.value))
    served: Counter[str | None] = Counter()
    for period in drop.timeline:
        if period.effect or period.last_at > drop.began_at:
            served[period.release] += _count_since(period, drop.began_at)
    suspects = [
        replace(
            each,
            explains=falls[each.release] / whole,
            share_after=served[each.release] / served.total(),
            level_with=periods[each.release].level,
            level_without=periods[each.release].compared_level,
        )
        if each.release in periods
        else each
        for each in explanation.suspects
    ]
    sentences = [_sentence(names[release], period, drop) for release, period in periods.items()]
    if began_otherwise:
        sentences.insert(0, f"It began with {names[None]}." if None in names else "It began before these releases.")
    unblamed = {each.release: each for each in drop.timeline if each.inherited and each.release not in periods}
    sentences += [_sentence(f"release {name}", period, drop) for name, period in list(unblamed.items())[-1:] if name]
    if len(sentences) > _MAX_IN_SUMMARY:
        sentences[_MAX_IN_SUMMARY - 1 : -1] = ["The timeline has more."]
    return replace(explanation, finding=Finding.SUSPECT, suspects=tuple(suspects), summary=" ".join(sentences))


def _sentence(name: str, period: ReleasePeriod, drop: Drop) -> str:
    assert period.compared_level is not None
    before, after = (quoted(drop.measure, level) for level in (period.compared_level, period.level))
    subject = name[0].upper() + name[1:]
    if period.effect is Effect.NO_CLEAR_CHANGE:
        return f"{subject} made no clear change, at {after}."
    if period.effect is Effect.BETTER:
        return f"{subject} brought it back to {after}."
    if period.inherited:
        return f"{subject} made it worse, from {before} to {after}."
    return f"The change goes with {name}: {after} against {before} on {period.compared_with or 'the release before'}."


def _fall(period: ReleasePeriod, drop: Drop) -> float:
    assert period.compared_level is not None
    return abs(loss_of(drop.measure, period.level.value) - loss_of(drop.measure, period.compared_level.value))


def _count_since(period: ReleasePeriod, onset: float) -> int:
    """Return its invocations since the onset, taking those of a release that served earlier as evenly spread."""
    if period.effect or period.first_at >= onset:
        return period.level.count
    return round(period.level.count * (period.last_at - onset) / (period.last_at - period.first_at))


def _usual_attributes(samples: Sequence[Sample], release: str | None) -> list[Attribute]:
    """Return the version, model and instructions that nearly all of a release's samples have, in that order."""
    own = [sample for sample in samples if sample.release == release]
    counts = Counter(each for sample in own for each in sample.attributes if each.name in RELEASE_ATTRIBUTES)
    usual = [each for each, count in counts.items() if count >= 0.9 * len(own)]
    return sorted(usual, key=lambda each: RELEASE_ATTRIBUTES.index(each.name))


def _named(release: str, attributes: Sequence[Attribute]) -> Attribute:
    """Return the attribute that is the release's name, for when there is nothing to compare it with."""
    return next((each for each in attributes if each.value == release), Attribute("release", release))
