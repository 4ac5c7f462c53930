"""Builds the evaluators that a config asks for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from tracegrade.config.model import Config, EvaluatorEntry
from tracegrade.config.scores import EVALUATOR_NAME
from tracegrade.errors import InputError
from tracegrade.store.regression_records import USUAL_TOOLS
from tracegrade_evals import Aggregate, Evaluator, Invocation, Judge, JudgeError, Learned, Outcome, Result, ToolSettings
from tracegrade_evals.catalog import BUILT_IN, ON_BY_DEFAULT, WITH_EVALSETS, WITH_JUDGE
from tracegrade_evals.evaluator import StagedEvaluator
from tracegrade_evals.judge import JudgeEvaluator
from tracegrade_evals.loading import LoadError, find_evaluator
from tracegrade_evals.local import ModelEvaluator
from tracegrade_evals.validation import describe_errors

_MODEL_SAMPLE_RATE = 0.1
_SLOW_TIMEOUT_SECONDS = 120.0
_MAX_REASON_LENGTH = 500


@dataclass(frozen=True)
class Check:
    """An evaluator, under the name and on the traffic that the config gives it."""

    name: str
    type: str
    options: Mapping[str, Any]
    evaluator: Evaluator
    entry: EvaluatorEntry
    version: str
    """What its results are marked with. Scores of one version are comparable."""

    @cached_property
    def built_in(self) -> bool:
        return self.type in BUILT_IN

    @cached_property
    def aggregate(self) -> Aggregate | None:
        return self.evaluator if isinstance(self.evaluator, Aggregate) else None

    @cached_property
    def staged(self) -> StagedEvaluator | None:
        return self.evaluator if isinstance(self.evaluator, StagedEvaluator) else None

    @cached_property
    def immediate(self) -> bool:
        """Whether it waits neither for the job queue nor for other checks."""
        return not (self.evaluator.slow or self.aggregate)

    @cached_property
    def judge(self) -> Judge | None:
        return self.evaluator.judge if isinstance(self.evaluator, JudgeEvaluator) else None

    @property
    def lane(self) -> str:
        """The queue of its slow jobs: one for each judge's endpoint, and one for each other evaluator."""
        if self.judge is None:
            return self.name
        url = urlsplit(self.judge.base_url)
        return f"{self.judge.model}@{url.netloc.rpartition('@')[2]}{url.path}"

    def applies_to(self, invocation: Invocation) -> bool:
        return self.entry.where is None or self.entry.where.matches(invocation)

    def label(self, result: Result) -> Result:
        """Return the result under this check's name and version."""
        if result.evaluator == self.name and result.version == self.version:
            return result
        return replace(result, evaluator=self.name, version=self.version)

    def skip(self, code: str, reason: str) -> Result:
        return Result(self.name, Outcome.SKIPPED, None, reason, code, version=self.version)

    def error(self, code: str, reason: str) -> Result:
        storable = reason[:_MAX_REASON_LENGTH].encode(errors="replace").decode()
        return Result(self.name, Outcome.ERROR, None, storable, code, version=self.version)

    def raised(self, error: BaseException) -> Result:
        """Return the error result for an exception from the evaluator."""
        if isinstance(error, JudgeError):
            return self.error(error.code, str(error))
        return self.error("raised", f"{type(error).__name__}: {error}")

    def timed_out(self) -> Result:
        return self.error("timed_out", f"it did not finish within {self.entry.timeout_seconds:g} s")


def checks_of(config: Config) -> list[Check]:
    """Return the checks in the order in which they must run."""
    defaults = [*ON_BY_DEFAULT, *(WITH_JUDGE if config.judge else ())] if config.default_evaluators else []
    defaults += WITH_EVALSETS if config.evalsets else ()
    checks = []
    for name, entry in ({kind.name: EvaluatorEntry() for kind in defaults} | config.evaluators).items():
        origin = f"evaluators.{name}"
        if entry.enabled:
            checks.append(make_check(config, name, entry.type or name, entry.model_extra or {}, entry, origin))
        else:
            _find(config, entry.type or name, origin)  # Reject a misspelt name, which would switch nothing off.
    return in_running_order(checks, "evaluators")


def learned_checks(config: Config) -> list[Check]:
    """Return the checks of the `learned` evaluators alone, each with its model read anew."""
    return [
        make_check(config, name, Learned.name, entry.model_extra or {}, entry, f"evaluators.{name}")
        for name, entry in _learned_entries(config).items()
    ]


def model_files(config: Config) -> list[Path]:
    """Return the files of the `learned` evaluators in a valid config."""
    return [config.folder / (entry.model_extra or {})["model"] for entry in _learned_entries(config).values()]


def _learned_entries(config: Config) -> dict[str, EvaluatorEntry]:
    return {
        name: each for name, each in config.evaluators.items() if each.enabled and (each.type or name) == Learned.name
    }


def make_check(
    config: Config, name: str, type_name: str, options: Mapping[str, Any], entry: EvaluatorEntry, origin: str
) -> Check:
    """Build a check, or raise an InputError that starts with `origin`, the place where it was configured."""
    if not EVALUATOR_NAME.fullmatch(name):
        raise InputError(f"{origin}: the name {name!r} must be up to 64 letters, digits, '_', '-' or '.'")
    if name == USUAL_TOOLS:
        raise InputError(f"{origin}: {name!r} is the name of a built-in watch; give the evaluator another")
    kind = _find(config, type_name, origin)
    if taken := sorted(kind.model_fields.keys() & EvaluatorEntry.model_fields.keys()):
        raise InputError(f"{origin}: {type_name} has an option called {taken[0]}, which the config keeps for itself")
    settings = dict(options)
    if issubclass(kind, JudgeEvaluator):
        settings["judge"] = _judge_for(config, options.get("judge"), origin)
    try:
        evaluator = kind.model_validate(settings, context={"folder": config.folder})
    except ValidationError as error:
        raise InputError(describe_errors(error, [*kind.model_fields, *EvaluatorEntry.model_fields], origin)) from error
    version = evaluator.version_with(ToolSettings(config.tools))
    return Check(name, type_name, options, evaluator, _with_defaults(entry, evaluator, origin), version)


def _judge_for(config: Config, own: object, origin: str) -> object:
    """Lay an evaluator's own judge settings over the shared ones."""
    if config.judge is None and own is None:
        raise InputError(f"{origin}: it needs a model; set `judge:` with a base_url and a model")
    if config.judge is None or not isinstance(own, Mapping | None):
        return own
    if own and own.get("base_url", config.judge.base_url) != config.judge.base_url:
        return own  # Another endpoint must not be sent this one's key.
    return {**config.judge.model_dump(exclude={"daily_tokens"}, exclude_unset=True), **(own or {})}


def _with_defaults(entry: EvaluatorEntry, evaluator: Evaluator, origin: str) -> EvaluatorEntry:
    """Return the entry with the defaults that depend on the kind of evaluator."""
    if not evaluator.slow:
        if entry.escalate or entry.concurrency > 1:
            raise InputError(f"{origin}: `escalate` and `concurrency` are for slow evaluators, such as a judge")
        return entry
    costly = isinstance(evaluator, JudgeEvaluator | ModelEvaluator) and not evaluator.needs_reference
    defaults = {"timeout_seconds": _SLOW_TIMEOUT_SECONDS, "sample_rate": _MODEL_SAMPLE_RATE if costly else 1.0}
    return entry.model_copy(update={key: value for key, value in defaults.items() if key not in entry.model_fields_set})


def in_running_order(checks: Sequence[Check], origin: str) -> list[Check]:
    """Put slow ones after the rest and aggregates last, and make sure that what each refers to comes before it."""
    ordered = sorted(checks, key=lambda check: (check.aggregate is not None, check.evaluator.slow))
    earlier: set[str] = set()
    for check in ordered:
        if check.aggregate and (absent := sorted(check.aggregate.weights.keys() - earlier)):
            raise InputError(
                f"{origin}.{check.name}.weights: {absent[0]} is not an evaluator that runs before this one"
            )
        earlier.add(check.name)
        triggers = () if isinstance(check.entry.escalate, bool) else check.entry.escalate
        if absent := sorted(set(triggers) - {each.name for each in checks if not each.evaluator.slow}):
            raise InputError(f"{origin}.{check.name}.escalate: {absent[0]} is not a code evaluator that is on")
    return ordered


def _find(config: Config, type_name: str, origin: str) -> type[Evaluator]:
    try:
        return find_evaluator(type_name, config.folder)
    except LoadError as error:
        raise InputError(f"{origin}: {error}") from error
