"""Scores a turn with a trained model, and says what weighed most."""

from __future__ import annotations

import hashlib
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.learned.features import COUNTS, GROUPS, Features, features_of
from tracegrade_evals.learned.model import Model, read_model
from tracegrade_evals.lexicon.en.function_words import FUNCTION_WORDS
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
        # Only a failure's reason quotes the turn, which keeps the commoner passes quick and small.
        strongest = sorted(effects, key=effects.__getitem__, reverse=not failed)[:_CAUSES_NAMED]
        causes = [
            self._describe(name, features, failed)
            for name in strongest
            if (effects[name] < 0) == failed and effects[name]
        ]
        reason = f"{chance:.0%} likely to be good"
        if causes:
            reason += f"; weighing most {'against' if failed else 'for'} it: {'; '.join(causes)}"
        else:
            reason += ", with nothing in this turn that stands out"
        return Score(chance, reason, code="likely_bad" if failed else None)

    def _describe(self, name: str, features: Features, with_terms: bool) -> str:
        if name in COUNTS:
            return COUNTS[name][features.counts[name] > self.fitted.counts[name].mean]
        shown: list[str] = []
        # Tools' arguments and results are not quoted, as they are full of names and addresses.
        if with_terms and name not in ("arguments", "results"):
            terms = self.fitted.groups[name].worst(features.terms[name])
            if name == "tools":
                shown = [_quoted_tools(term) for term in terms[:1]]
            else:
                shown = [f'"{term}"' for term in islice(filter(_is_telling, terms), _WORDS_NAMED)]
        return f"{GROUPS[name]} ({', '.join(shown)})" if shown else GROUPS[name]


def _is_telling(word: str) -> bool:
    """Leave out words that say little, and those that may be part of an identifier or a secret."""
    return 2 * word.isascii() < len(word) < 20 and word not in FUNCTION_WORDS and not any(map(str.isdigit, word))
