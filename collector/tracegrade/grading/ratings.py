"""Combines the ratings that an invocation was given from outside into one result for each name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from tracegrade.config import Config
from tracegrade.config.scores import ScoreSetting
from tracegrade.store.record import Rating, Record
from tracegrade_evals import Outcome, Result

_MAX_RATERS = 100
_COMMENTS_SHOWN = 5


def latest(ratings: Iterable[Rating]) -> tuple[Rating, ...]:
    """Keep each rater's last rating under each name, for a bounded number of raters."""
    by_name: dict[str, dict[int, Rating]] = defaultdict(dict)
    for each in sorted(ratings, key=lambda each: each.at):
        by_name[each.name].pop(each.rater, None)
        by_name[each.name][each.rater] = each
    return tuple(each for own in by_name.values() for each in list(own.values())[-_MAX_RATERS:])


def result_of(name: str, ratings: Iterable[Rating], config: Config) -> Result:
    """Return the mean of the ratings under that name, with their comments, the lowest first."""
    setting = config.scores.get(name, ScoreSetting())
    own = sorted((each for each in ratings if each.name == name), key=lambda each: each.value)
    score = round(fmean(each.value for each in own), 9)
    passed = score >= setting.threshold
    comments = [each.comment for each in own if each.comment][:_COMMENTS_SHOWN]
    lines = [f"the mean of {len(own)} ratings", *comments] if len(own) > 1 else comments
    return Result(
        name,
        Outcome.PASS if passed else Outcome.FAIL,
        score,
        "\n".join(lines) or (None if passed else "rated low, with no comment"),
        None if passed else "rated_low",
        threshold=setting.threshold,
        version=setting.version,
        details={"ratings": len(own)},
    )


def carry_ratings(replaces: Sequence[Record], record: Record, config: Config) -> None:
    """Give a rebuilt record the ratings of those that it replaces, except under a name that an evaluator now has."""
    if ratings := [each for old in replaces for each in old.ratings]:
        taken = {*record.pending, *(result.evaluator for result in record.results)}
        record.ratings = latest(each for each in ratings if each.name not in taken)
        record.revised = tuple({name: None for old in replaces for name in old.revised})
        record.results += tuple(result_of(name, record.ratings, config) for name in record.rated)
