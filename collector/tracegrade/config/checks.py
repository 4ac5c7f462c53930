"""Builds the evaluators that a config asks for."""

from __future__ import annotations

import re
from dataclasses import dataclass

from pydantic import ValidationError

from tracegrade.config.model import Config, EvaluatorEntry, Where
from tracegrade.config.problems import describe
from tracegrade.errors import InputError
from tracegrade_evals import Evaluator
from tracegrade_evals.catalog import BUILT_IN, ON_BY_DEFAULT
from tracegrade_evals.loading import LoadError, find_evaluator

_NAME = re.compile(r"\w[\w.\-]{0,63}")


@dataclass(frozen=True, slots=True)
class Check:
    """An evaluator, under the name and on the traffic that the config gives it."""

    name: str
    evaluator: Evaluator
    sample_rate: float
    where: Where | None
    timeout_seconds: float
    built_in: bool


def checks_of(config: Config) -> list[Check]:
    defaults = {kind.name: EvaluatorEntry() for kind in ON_BY_DEFAULT if config.default_evaluators}
    checks = []
    for name, entry in (defaults | config.evaluators).items():
        if not _NAME.fullmatch(name):
            raise InputError(f"evaluators: the name {name!r} must be up to 64 letters, digits, '_', '-' or '.'")
        type_name = entry.type or name
        try:
            kind = find_evaluator(type_name, config.folder)
            if entry.enabled:
                evaluator = kind.model_validate(entry.model_extra or {})
                built_in = type_name in BUILT_IN
                checks.append(Check(name, evaluator, entry.sample_rate, entry.where, entry.timeout_seconds, built_in))
        except LoadError as error:
            raise InputError(f"evaluators.{name}: {error}") from error
        except ValidationError as error:
            known = [*kind.model_fields, *EvaluatorEntry.model_fields]
            raise InputError(describe(error, known, f"evaluators.{name}")) from error
    return checks
