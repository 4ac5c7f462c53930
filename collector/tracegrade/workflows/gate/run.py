"""Scores a suite on runs from traces, a store or an agent function, and gives the verdict."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tracegrade.errors import InputError
from tracegrade.grading.plan import Plan, load_config
from tracegrade.grading.runner import Runner
from tracegrade.store.filter import Filter
from tracegrade.store.migrate import existing_store
from tracegrade.text import counted
from tracegrade.workflows.gate.agent import AgentFunction
from tracegrade.workflows.gate.baseline import compare, read_baseline
from tracegrade.workflows.gate.caller import Caller, find_function
from tracegrade.workflows.gate.plan import CasePlan, Suite, cases_of
from tracegrade.workflows.gate.recorded import from_files, from_store, runs_among
from tracegrade.workflows.gate.report import CaseReport, Comparison, Report
from tracegrade.workflows.gate.runs import Run
from tracegrade.workflows.gate.scoring import Scorer, mean
from tracegrade_evals import Case
from tracegrade_evals.validation import describe_errors

_Path = str | os.PathLike[str]


def gate(
    suite: Suite,
    *,
    traces: _Path | Iterable[_Path] | None = None,
    store: str | None = None,
    agent: Callable[..., Any] | str | None = None,
    filters: Mapping[str, Any] | None = None,
    criteria: Mapping[str, Any] | None = None,
    config: _Path | None = None,
    runs: int | None = None,
    timeout: float = 120,
    case_threshold: float = 0,
    suite_threshold: float = 0,
    baseline: _Path | Report | None = None,
    max_drop: float | None = None,
    drafts: bool = False,
) -> Report:
    """Score a suite, given as a path or as cases, on the runs from one of `traces`, `store` and `agent`.

    The arguments are the flags of `tracegrade gate`. `criteria`, in the form that `test_config.json` has them, take
    the place of the suite's. Raises InputError for unusable input.
    """
    if sum(source is not None for source in (traces, store, agent)) != 1:
        raise InputError("give exactly one source of runs: traces, a store or an agent")
    if not ((runs is None or runs >= 1) and timeout > 0):
        raise InputError("runs must be 1 or more, and the timeout more than 0")
    if not all(0 <= share <= 1 for share in (case_threshold, suite_threshold, max_drop or 0)):
        raise InputError("thresholds and the largest drop run from 0 to 1")
    if max_drop is not None and baseline is None:
        raise InputError("a largest drop needs a baseline")
    wanted = _filter(filters or {}, agent is not None, store is not None)
    plan = Plan(load_config(None if config is None else Path(config)))
    named = cases_of(suite, criteria, drafts)
    cases = list(named.values())
    plans = [CasePlan(plan, case, runs) for case in cases]
    earlier = baseline if isinstance(baseline, Report | None) else read_baseline(Path(baseline))

    with closing(Caller(timeout)) as caller:
        if agent is None:
            found = _recorded(cases, traces, store, wanted)
        else:
            function = find_function(agent, Path.cwd(), "the agent") if isinstance(agent, str) else agent
            found = AgentFunction(function, caller, wanted.service).run_all(plans)
        with Runner(plan.config).running() as runner:
            scorer = Scorer(runner, caller, case_threshold, called_directly=agent is not None)
            reports = [scorer.score(*each) for each in zip(named, plans, found, strict=True)]

    score = mean([case.score for case in reports])
    comparison = None if earlier is None else compare(earlier, reports)
    problems = list(_problems(reports, score, suite_threshold, comparison, max_drop))
    return Report(passed=not problems, score=score, problems=problems, cases=reports, baseline=comparison)


def _filter(filters: Mapping[str, Any], for_agent: bool, for_store: bool) -> Filter:
    given = {name: value for name, value in filters.items() if value is not None}
    if for_agent and (unusable := sorted(given.keys() - {"service"})):
        raise InputError(f"the filter {unusable[0]} chooses among traces, so it does not go with an agent")
    if not for_store and (unusable := sorted(given.keys() & {"evaluator", "outcome", "code", "failure", "review"})):
        raise InputError(f"the filter {unusable[0]} needs a store")
    try:
        return Filter.model_validate(given)
    except ValidationError as error:
        raise InputError(describe_errors(error, Filter.model_fields, "filters")) from error


def _recorded(
    cases: Sequence[Case], traces: _Path | Iterable[_Path] | None, store: str | None, wanted: Filter
) -> list[list[Run]]:
    if store is None:
        paths = [Path(each) for each in ([traces] if isinstance(traces, str | os.PathLike) else traces or ())]
        if not paths:
            raise InputError("no trace file was given")
        return runs_among(cases, from_files(paths, wanted))
    with existing_store(store) as database:
        return runs_among(cases, from_store(database, wanted))


def _problems(
    cases: Sequence[CaseReport], score: float, threshold: float, comparison: Comparison | None, max_drop: float | None
) -> Iterator[str]:
    for status, words in (("failed", "failed"), ("not_run", "did not run"), ("not_scored", "could not be scored")):
        if count := sum(case.status == status for case in cases):
            yield f"{count} of {counted(len(cases), 'case')} {words}"
    if score < threshold:
        yield f"the suite's score is {score:.4g}, under {threshold:g}"
    if comparison and max_drop is not None:
        drops = [round(c.before - c.after, 12) for c in comparison.worse if c.metric and c.after is not None]
        if count := sum(drop > max_drop for drop in drops):
            yield f"{counted(count, 'score')} fell by more than {max_drop:g} since the baseline"
