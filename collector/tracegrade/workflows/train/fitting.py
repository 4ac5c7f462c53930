"""Fits and cross-validates the logistic regression. Only this module needs the `train` extra."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize

from tracegrade.workflows.train.labels import Labelled
from tracegrade_evals.learned import COUNTS, FORMAT, GROUPS, CountWeight, GroupWeights, Model, Training, features_of

FOLDS = 5
# A rarer term may be one person's name or number. Even its hash stays out of the model, as a guess could be checked.
_MIN_OWNERS = 5
_MIN_USERS = 10
_MAX_TERMS_PER_GROUP = 5000
_INVERSE_PENALTIES = (0.3, 1, 3, 10, 30)
# A count is scaled to weigh about as much as a few terms. The floor keeps one that hardly varies from being blown up.
_COUNT_SCALE, _SPREAD_FLOOR = 0.15, 0.1

_Array = NDArray[Any]


class Example(NamedTuple):
    """A labelled turn's features, without its text."""

    buckets: dict[str, _Array]
    counts: list[float]
    good: bool
    conversation: str
    user: str | None
    trace: int
    began: float

    @classmethod
    def of(cls, turn: Labelled) -> Self:
        terms, counts = features_of(turn.invocation)
        buckets = {group: np.fromiter(terms[group], np.int32) for group in GROUPS}
        values = [counts[name] for name in COUNTS]
        return cls(buckets, values, turn.good, turn.conversation, turn.invocation.user_id, turn.trace, turn.began)


class _Encoder:
    """Turns examples into rows, by the terms and scales of those that it was built from."""

    def __init__(self, examples: Sequence[Example]) -> None:
        owners = _owners(examples)
        self.buckets: dict[str, _Array] = {}
        self.idf: dict[str, _Array] = {}
        for group in GROUPS:
            rows, buckets = _cells(examples, group)
            seen, frequency = np.unique(buckets, return_counts=True)
            pairs = np.unique(buckets * len(examples) + owners[rows])
            owned_by = np.unique(pairs // len(examples), return_counts=True)[1]
            commonest = np.argsort(-owned_by, kind="stable")[:_MAX_TERMS_PER_GROUP]
            kept = np.sort(commonest[owned_by[commonest] >= _MIN_OWNERS])
            self.buckets[group] = seen[kept]
            self.idf[group] = np.round(1 + np.log((1 + len(examples)) / (1 + frequency[kept])), 2)
        counts = np.array([each.counts for each in examples])
        self.mean, self.low, self.high = counts.mean(0), counts.min(0), counts.max(0)
        self.scale = _COUNT_SCALE / (counts.std(0) + _SPREAD_FLOOR)

    def encode(self, examples: Sequence[Example]) -> Any:
        counts = np.clip([each.counts for each in examples], self.low, self.high)
        blocks = [sparse.csr_matrix((counts - self.mean) * self.scale)]
        for group, known in self.buckets.items():
            if len(known):
                rows, buckets = _cells(examples, group)
                kept = np.isin(buckets, known)
                columns = np.searchsorted(known, buckets[kept])
                cells = self.idf[group][columns], (rows[kept], columns)
                blocks.append(normalize(sparse.csr_matrix(cells, (len(examples), len(known)))))
        return sparse.hstack(blocks, format="csr")


def _cells(examples: Sequence[Example], group: str) -> tuple[_Array, _Array]:
    """Return the row and the bucket of every term in that group."""
    buckets = [each.buckets[group] for each in examples]
    return np.repeat(np.arange(len(examples)), list(map(len, buckets))), np.concatenate(buckets).astype(np.int64)


def _owners(examples: Sequence[Example]) -> _Array:
    """Number the users, or else the conversations. A handful of user ids is taken for shared accounts."""
    users = [each.user or each.conversation for each in examples]
    owners = users if len(set(users)) >= _MIN_USERS else [each.conversation for each in examples]
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(owner, len(numbers)) for owner in owners])


def _fitted(rows: Any, examples: Sequence[Example], inverse_penalty: float) -> Any:
    return LogisticRegression(C=inverse_penalty, max_iter=1000).fit(rows, [each.good for each in examples])


def _folds(examples: Sequence[Example]) -> list[int]:
    """Deal whole conversations to the folds, so that each gets its share of the good, the mixed and the bad."""
    labels = defaultdict(set)
    for each in examples:
        labels[each.conversation].add(each.good)
    conversations = list(labels)
    random.Random(0).shuffle(conversations)
    conversations.sort(key=lambda each: sum(labels[each]) / len(labels[each]))
    fold_of = {conversation: position % FOLDS for position, conversation in enumerate(conversations)}
    return [fold_of[each.conversation] for each in examples]


def cross_validate(examples: Sequence[Example]) -> tuple[float, list[float]]:
    """Return the inverse penalty with the least log loss, and what it predicts for turns of unseen conversations."""
    folds = np.array(_folds(examples))
    chances = {each: np.zeros(len(examples)) for each in _INVERSE_PENALTIES}
    for fold in range(FOLDS):
        seen, unseen = (
            [examples[at] for at in np.flatnonzero(mask).tolist()] for mask in (folds != fold, folds == fold)
        )
        encoder = _Encoder(seen)
        rows, unseen_rows = encoder.encode(seen), encoder.encode(unseen)
        for inverse_penalty, predicted in chances.items():
            predicted[folds == fold] = _fitted(rows, seen, inverse_penalty).predict_proba(unseen_rows)[:, 1]
    best = min(chances, key=lambda each: log_loss([example.good for example in examples], chances[each]))
    return best, chances[best].tolist()


def fit(examples: Sequence[Example], inverse_penalty: float, training: Training) -> Model:
    encoder = _Encoder(examples)
    rows = encoder.encode(examples)
    regression = _fitted(rows, examples, inverse_penalty)
    weights = np.round(regression.coef_[0], 4)
    mean_effects = np.asarray(rows.mean(0)).ravel() * weights
    start = len(COUNTS)
    columns = np.round([weights[:start] * encoder.scale, encoder.mean, encoder.low, encoder.high], 4).T.tolist()
    counts = {
        name: CountWeight(weight=weight, mean=mean, low=low, high=high)
        for name, (weight, mean, low, high) in zip(COUNTS, columns, strict=True)
    }
    groups = {}
    for group, buckets in encoder.buckets.items():
        own = slice(start, start := start + len(buckets))
        pairs = zip(encoder.idf[group].tolist(), weights[own].tolist(), strict=True)
        mean = round(float(mean_effects[own].sum()), 4)
        groups[group] = GroupWeights(mean=mean, buckets=dict(zip(buckets.tolist(), pairs, strict=True)))
    bias = round(float(regression.intercept_[0]) + sum(group.mean for group in groups.values()), 4)
    return Model(format=FORMAT, training=training, bias=bias, counts=counts, groups=groups)
