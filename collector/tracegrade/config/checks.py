"""Builds the evaluators that a config asks for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from tracegrade.config.model import Config, EvaluatorEntry
from tracegrade.config.problems import describe
from tracegrade.errors import InputError
from tracegrade_evals import Aggregate, Evaluator
from tracegrade_evals.catalog import BUILT_IN, ON_BY_DEFAULT, WITH_EVALSETS
from tracegrade_evals.loading import LoadError, find_evaluator

_NAME = re.compile(r"\w[\w.\-]{0,63}")


@dataclass(frozen=True, slots=True)
class Check:
    """An evaluator, under the name and on the traffic that the config gives it."""

    name: str
    type: str
    options: Mapping[str, Any]
    evaluator: Evaluator
    entry: EvaluatorEntry
    version: str
    """What its results are marked with. Scores of one version are comparable."""

    @property
    def built_in(self) -> bool:
        return self.type in BUILT_IN


def checks_of(config: Config) -> list[Check]:
    """Return the checks in the order in which they must run."""
    defaults = (*(ON_BY_DEFAULT if config.default_evaluators else ()), *(WITH_EVALSETS if config.evalsets else ()))
    checks = []
    for name, entry in ({kind.name: EvaluatorEntry() for kind in defaults} | config.evaluators).items():
        origin = f"evaluators.{name}"
        if entry.enabled:
            checks.append(make_check(config, name, entry.type or name, entry.model_extra or {}, entry, origin))
        else:
            _find(config, entry.type or name, origin)  # A misspelt name would leave the evaluator on.
    return in_running_order(checks, "evaluators")


def make_check(
    config: Config, name: str, type_name: str, options: Mapping[str, Any], entry: EvaluatorEntry, origin: str
) -> Check:
    """`origin` says where the settings were written, for the error."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{origin}: the name {name!r} must be up to 64 letters, digits, '_', '-' or '.'")
    kind = _find(config, type_name, origin)
    if taken := sorted(kind.model_fields.keys() & EvaluatorEntry.model_fields.keys()):
        raise InputError(f"{origin}: {type_name} has an option called {taken[0]}, which the config keeps for itself")
    try:
        evaluator = kind.model_validate(dict(options))
    except ValidationError as error:
        raise InputError(describe(error, [*kind.model_fields, *EvaluatorEntry.model_fields], origin)) from error
    return Check(name, type_name, options, evaluator, entry, evaluator.fingerprint)


def in_running_order(checks: Sequence[Check], origin: str) -> list[Check]:
    """Put aggregates last, and make sure that each one's parts come before it."""
    ordered = sorted(checks, key=lambda check: isinstance(check.evaluator, Aggregate))
    earlier: set[str] = set()
    for check in ordered:
        if isinstance(check.evaluator, Aggregate) and (absent := sorted(check.evaluator.weights.keys() - earlier)):
            raise InputError(
                f"{origin}.{check.name}.weights: {absent[0]} is not an evaluator that runs before this one"
            )
        earlier.add(check.name)
    return ordered


def _find(config: Config, type_name: str, origin: str) -> type[Evaluator]:
    try:
        return find_evaluator(type_name, config.folder)
    except LoadError as error:
        raise InputError(f"{origin}: {error}") from error
