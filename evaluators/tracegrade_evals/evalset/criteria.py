"""Reads criteria: a suite's from `test_config.json`, and a case's own checks."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tracegrade_evals.analysis.text.words import snake_case
from tracegrade_evals.catalog import BUILT_IN
from tracegrade_evals.evalset.cases import ADK_METRICS, Criterion
from tracegrade_evals.evalset.document import EvalsetError, read_json, validated
from tracegrade_evals.evalset.schema import EvalConfig, MultiRunConfig, is_note

_EVALUATOR_NAME = re.compile(r"[\w-]+")
# Options whose nested keys are converted to snake case. Under others, keys may name the user's tools and arguments.
_ADK_STRUCTURES = frozenset({"judge_model_options", "rubrics", "rubric_content", "args_matcher", "default_matcher"})


class SuiteConfig(NamedTuple):
    """What a `test_config.json` says of the cases under it."""

    criteria: tuple[Criterion, ...]
    multi_run: MultiRunConfig


def load_suite_config(path: Path) -> SuiteConfig:
    """Read an ADK eval config, with or without the `criteria` wrapper."""
    document, prefix = read_json(path), "criteria."
    if isinstance(document, dict) and "criteria" not in map(snake_case, document):
        if typos := difflib.get_close_matches("criteria", document, 1, 0.85):
            raise EvalsetError(f"{path}: unknown key {typos[0]!r}; did you mean 'criteria'?")
        settings = {*EvalConfig.model_fields, *EvalConfig.unused}
        flat = {key: document.pop(key) for key in list(document) if snake_case(key) not in settings}
        document["criteria"], prefix = flat, ""
    config = validated(EvalConfig, document, path)
    criteria = []
    for name, given in config.criteria.items():
        if is_note(name, given):
            continue
        origin = f"{path}: {prefix}{name}"
        options = _options(given, origin)
        if custom := config.custom_metrics.get(name):
            function = _function(custom.code_config.name, f"{path}: custom_metrics.{name}.code_config.name")
            criteria.append(Criterion(name, function, options, origin, adk_function=True))
        else:
            criteria.append(_criterion(name, options, origin))
    rules = {_canonical_name(name): rule for name, rule in config.multi_run_config.cross_run_scoring_by_metric.items()}
    if unknown := sorted(rules.keys() - {_canonical_name(criterion.name) for criterion in criteria}):
        raise EvalsetError(f"{path}: multi_run_config.cross_run_scoring_by_metric: {unknown[0]!r} is not in criteria")
    multi_run = config.multi_run_config.model_copy(update={"cross_run_scoring_by_metric": rules})
    return SuiteConfig(_unique(criteria), multi_run)


def read_checks(checks: Mapping[str, Any], origin: str) -> tuple[Criterion, ...]:
    """Read a case's own checks. `origin` is the file and field, for error messages."""
    return _unique(
        _check(name, given, f"{origin}.{name}") for name, given in checks.items() if not is_note(name, given)
    )


def _unique(criteria: Iterable[Criterion]) -> tuple[Criterion, ...]:
    by_name: dict[str, Criterion] = {}
    for criterion in criteria:
        if by_name.setdefault(criterion.name, criterion) is not criterion:
            raise EvalsetError(f"{criterion.origin}: {criterion.name!r} is given twice, in two spellings")
    return tuple(by_name.values())


def _check(name: str, given: object, origin: str) -> Criterion:
    options = _options(given, origin)
    turn = options.pop("turn", None)
    if turn not in (None, "all") and not (type(turn) is int and turn >= 1):
        raise EvalsetError(f'{origin}.turn: should be a number counted from 1, or "all"')
    return replace(_criterion(name, options, origin), turn=turn)


def _criterion(name: str, options: dict[str, Any], origin: str) -> Criterion:
    name = _canonical_name(name)
    kind = options.pop("type", name)
    # Evalsets are passed around as data, so reading one must never import code.
    if not (isinstance(kind, str) and _EVALUATOR_NAME.fullmatch(kind)):
        raise EvalsetError(f"{origin}: {kind!r} is not an evaluator's name; a file or module cannot be named here")
    return Criterion(name, _canonical_name(kind), options, origin)


def _canonical_name(name: str) -> str:
    """Put a built-in name in snake case. Users' own names stay, as they must equal those in the config."""
    snake = snake_case(name)
    return snake if snake in ADK_METRICS or snake in BUILT_IN else name


def _function(dotted: str, origin: str) -> str:
    *modules, function = steps = dotted.split(".")
    if not (modules and all(step.isidentifier() for step in steps)):
        raise EvalsetError(f"{origin}: should be module.function, not {dotted!r}")
    return f"{'.'.join(modules)}:{function}"


def _options(given: object, origin: str) -> dict[str, Any]:
    if isinstance(given, dict):
        options: dict[str, Any] = _in_snake_case(given, origin)
    else:
        options = {"threshold": given}
    if "threshold" in options:
        options["threshold"] = _threshold(options["threshold"], origin)
    return options


def _threshold(given: object, origin: str) -> float:
    # ADK takes a number in quotes too.
    if isinstance(given, int | float | str) and not isinstance(given, bool):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := float(given)):
                return number
    raise EvalsetError(f"{origin}: the threshold should be a number, not {given!r}; options go in an object")


def _in_snake_case(value: Any, origin: str) -> Any:
    if isinstance(value, list):
        return [_in_snake_case(item, origin) for item in value]
    if not isinstance(value, dict):
        return value
    renamed: dict[str, Any] = {}
    for key, item in value.items():
        name = snake_case(key)
        if name in renamed:
            raise EvalsetError(f"{origin}: {name!r} is given twice, in two spellings")
        if item is not None:
            renamed[name] = _in_snake_case(item, origin) if name in _ADK_STRUCTURES else item
    return renamed
