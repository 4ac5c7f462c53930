"""Measures whether a model still agrees with the latest labels, on conversations that it was not trained on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from tracegrade.config import Config
from tracegrade.grading.checks import learned_checks
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.workflows.calibrate.intervals import Estimate, auroc_of
from tracegrade.workflows.train.labels import labelled_turns
from tracegrade.workflows.train.quality import points_of
from tracegrade_evals import Invocation, Learned

_LATEST_LABELS = 300
_MAX_READ = 2000
_MIN_OF_EACH = 5


@dataclass(frozen=True)
class Agreement:
    """A model's AUROC on new labels, beside the one from its training."""

    evaluator: str
    source: str
    good: int
    bad: int
    auroc: Estimate | None
    """None until there are a few new labels of each kind."""
    trained_auroc: Estimate
    fallen: bool
    """The whole interval lies under the one from training."""

    @property
    def summary(self) -> str:
        labels = f"{self.good} good and {self.bad} bad new labels from {self.source}"
        if self.auroc is None:
            return f"{self.evaluator} has {labels}: too few to say whether it still agrees"
        now = f"{self.auroc.value:.2f} ({self.auroc.low:.2f} to {self.auroc.high:.2f})"
        return f"{self.evaluator} has an AUROC of {now} on {labels}; in training, {self.trained_auroc.value:.2f}"


def agreements(database: Database, config: Config) -> Iterator[Agreement]:
    """Measure each `learned` evaluator of the config on the traffic that it grades."""
    for check in learned_checks(config):
        assert isinstance(check.evaluator, Learned)
        yield agreement_of(database, check.name, check.evaluator, Filter(), check.applies_to)


def agreement_of(
    database: Database,
    name: str,
    evaluator: Learned,
    wanted: Filter,
    applies_to: Callable[[Invocation], bool] = lambda _: True,
) -> Agreement:
    training = evaluator.fitted.training
    trained_on, seen = set(training.traces), set()
    new: list[tuple[str, bool, float]] = []
    for turn in islice(labelled_turns(database, training.source, wanted), _MAX_READ):
        if len(new) == _LATEST_LABELS:
            break
        if turn.began < training.since:
            continue
        if turn.trace in trained_on:
            seen.add(turn.conversation)
        elif applies_to(turn.invocation) and (score := evaluator(turn.invocation).score) is not None:
            new.append((turn.conversation, turn.good, score))
    points = points_of(each for each in new if each[0] not in seen)
    bad = sum(point.bad for point in points)
    good, trained = len(points) - bad, Estimate(*training.auroc)
    auroc = auroc_of(points) if min(good, bad) >= _MIN_OF_EACH else None
    return Agreement(name, training.source, good, bad, auroc, trained, bool(auroc and auroc.high < trained.low))
