"""The model file: a logistic regression over TF-IDF weighted, hashed terms and a few counts, as JSON."""

from __future__ import annotations

import hashlib
import json
import math
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tracegrade_evals.learned.features import BUCKETS, COUNTS, GROUPS, Features
from tracegrade_evals.validation import describe_errors

FORMAT = "tracegrade-learned-1"

_Number = Annotated[float, Field(ge=-1e6, le=1e6)]
_Share = Annotated[float, Field(ge=0, le=1)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class GroupWeights(_Part):
    """The weights of one group of terms."""

    mean: _Number
    """What the group added to the log-odds of an average turn in training."""
    buckets: dict[Annotated[int, Field(ge=0, lt=BUCKETS)], tuple[Annotated[float, Field(ge=1, le=100)], _Number]]
    """Each bucket's inverse document frequency and weight."""

    def effect(self, terms: dict[int, str]) -> float:
        total = squares = 0.0
        for idf, weight in filter(None, map(self.buckets.get, terms)):
            total += idf * weight
            squares += idf * idf
        return (total / math.sqrt(squares) if squares else 0.0) - self.mean

    def worst(self, terms: dict[int, str]) -> list[str]:
        """Return the terms that lower the score, the strongest first."""
        buckets = self.buckets
        pulls = sorted((math.prod(buckets[bucket]), terms[bucket]) for bucket in terms.keys() & buckets.keys())
        return [term for pull, term in pulls if pull < 0]


class CountWeight(_Part):
    """The weight of one count. A value beyond those seen in training counts as the nearest that was."""

    weight: _Number
    mean: _Number
    low: _Number
    high: _Number

    def effect(self, value: float) -> float:
        return self.weight * (min(max(value, self.low), self.high) - self.mean)


class Training(_Part):
    """What a model was fitted to, and how well it did in cross-validation."""

    source: Annotated[str, Field(min_length=1, max_length=200)]
    """The score or evaluator that gave the labels, or `review`."""
    auroc: tuple[_Share, _Share, _Share]
    """The value, and the ends of its 95% interval."""
    since: float = 0
    """When its oldest turn began, in Unix time. Older traffic was left out, and says nothing about agreement."""
    traces: tuple[int, ...]
    """Checksums of the trace ids, so that agreement can be measured on other turns."""


class Model(_Part):
    """Predicts whether a turn would be labelled good."""

    format: str
    training: Training
    bias: _Number
    counts: dict[str, CountWeight]
    groups: dict[str, GroupWeights]

    @model_validator(mode="after")
    def _has_every_feature(self) -> Self:
        if odd := sorted((self.counts.keys() ^ COUNTS.keys()) | (self.groups.keys() ^ GROUPS.keys())):
            raise ValueError(f"the feature {odd[0]!r} is missing or unknown")
        return self

    @cached_property
    def digest(self) -> str:
        """A hash of the content, whatever the file's name, layout or encoding."""
        return hashlib.blake2b(json.dumps(self.model_dump(), sort_keys=True).encode(), digest_size=8).hexdigest()

    def effects(self, features: Features) -> dict[str, float]:
        """Return what each group and count adds to the log-odds, compared with an average turn."""
        effects = {name: group.effect(features.terms[name]) for name, group in self.groups.items()}
        return effects | {name: count.effect(features.counts[name]) for name, count in self.counts.items()}

    def probability(self, effects: dict[str, float]) -> float:
        return round(0.5 + math.tanh((self.bias + sum(effects.values())) / 2) / 2, 4)


def read_model(path: Path) -> Model:
    """Read and validate a model file. Raises ValueError, with the cause."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON ({error}); `tracegrade train` writes a model") from error
    found = document.get("format") if isinstance(document, dict) else None
    if found != FORMAT:
        if str(found).startswith(FORMAT.rpartition("-")[0]):
            raise ValueError(f"{path} is from another version of tracegrade; train it again")
        raise ValueError(f"{path} is not a model that `tracegrade train` wrote")
    try:
        return Model.model_validate(document)
    except ValidationError as error:
        raise ValueError(f"{path} is damaged: {describe_errors(error).splitlines()[0]}") from error
