"""Scores a turn with a trained model, and says what weighed most."""

from __future__ import annotations

import hashlib
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.learned.features import COUNTS, GROUPS, Features, features_of
from tracegrade_evals.learned.model import Model, read_model
from tracegrade_evals.result import Score

_CAUSES_NAMED = 3
_WORDS_NAMED = 3

_quoted_tools = lru_cache(maxsize=1024)(quote)


class Learned(Evaluator):
    """The chance that a turn would be labelled good, from a model that `tracegrade train` fitted to your labels."""

    uses_tool_settings = False
    needs = frozenset({Need.TOOL_CALLS, Need.RESPONSE})
    codes = ("likely_bad",)

    threshold: float = Field(default=0.5, ge=0, le=1)
    """The lowest chance that passes."""
    model: Path
    """The model's JSON file. A relative path starts at the config's folder."""

    @field_validator("model")
    @classmethod
    def _locate(cls, path: Path, info: ValidationInfo) -> Path:
        return Path((info.context or {}).get("folder", ""), path).absolute()

    @model_validator(mode="after")
    def _read_now(self) -> Self:
        _ = self.fitted
        return self

    @cached_property
    def fitted(self) -> Model:
        return read_model(self.model)

    @cached_property
    def fingerprint(self) -> str:
        """Covers the file's content and not its path, so that replicas agree and a new model is a new version."""
        options = f"{self.fitted.digest} {self.threshold}"
        return f"{self.version}-{hashlib.blake2b(options.encode(), digest_size=4).hexdigest()}"

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score:
        features = features_of(invocation)
        effects = self.fitted.effects(features)
        chance = self.fitted.probability(effects)
        failed = chance < self.threshold
        sign = -1 if failed else 1
        strongest = sorted(effects, key=lambda name: -sign * effects[name])[:_CAUSES_NAMED]
        causes = [self._describe(name, features, sign) for name in strongest if sign * effects[name] > 0]
        reason = f"{chance:.0%} likely to be good"
        if causes:
            reason += f"; weighing most {'against' if failed else 'for'} it: {'; '.join(causes)}"
        else:
            reason += f", as most turns like it were labelled {'bad' if failed else 'good'}"
        return Score(chance, reason, code="likely_bad" if failed else None)

    def _describe(self, name: str, features: Features, sign: int) -> str:
        """Name a count or a group, with the terms of this turn that pulled hardest in that direction."""
        if name in COUNTS:
            return COUNTS[name][features.counts[name] > self.fitted.counts[name].mean]
        buckets = self.fitted.groups[name].buckets
        pulls = [
            (pull, term)
            for bucket, term in features.terms[name].items()
            if (known := buckets.get(bucket)) and (pull := sign * known[0] * known[1]) > 0
        ]
        terms = [term for _, term in sorted(pulls, reverse=True)]
        if name == "tools":
            shown = [_quoted_tools(term) for term in terms[:1]]
        else:
            # A word with digits may be part of an identifier or a secret, and a short English one says little.
            telling = [
                term
                for term in terms[:12]
                if not any(map(str.isdigit, term)) and 2 * term.isascii() < len(term) < 20
            ]
            shown = [f'"{term}"' for term in telling[:_WORDS_NAMED]]
        return f"{GROUPS[name]} ({', '.join(shown)})" if shown else GROUPS[name]
