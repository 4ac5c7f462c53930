"""Finds the runs of each case among stored invocations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tracegrade.assembly.sessions import Sessions
from tracegrade.config import Config
from tracegrade.ingest.files import read_exports
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations
from tracegrade.store.search import scan
from tracegrade.workflows.gate.runs import Run
from tracegrade.workflows.score import graded_store
from tracegrade_evals import Case, Completed, Invocation
from tracegrade_evals.evalset import CaseIndex, Match
from tracegrade_evals.reference import compared_calls


def from_files(paths: Iterable[Path], wanted: Filter) -> Iterator[Invocation]:
    # Nothing is graded yet, as only what matches a case needs to be.
    # Nor is anything masked, as a case's pseudonyms are matched with the original values.
    with graded_store(read_exports(paths), Config(default_evaluators=False, mask=frozenset()), slow=False) as graded:
        yield from from_store(graded.database, wanted)


def from_store(database: Database, wanted: Filter) -> Iterator[Invocation]:
    return map(Sessions(Invocations(database)).restore, scan(database, wanted))


def runs_among(cases: Sequence[Case], invocations: Iterable[Invocation]) -> list[list[Run]]:
    """Return each case's runs. The invocations must come oldest first."""
    index = CaseIndex(cases)
    runs: dict[int, list[Run]] = {id(case): [] for case in cases}
    for invocation in invocations:
        for match in _prefer_own(index.match_all(invocation), invocation):
            run = _run_to_continue(runs[id(match.case)], match.turn_index, invocation)
            run.turns[match.turn_index] = match.invocation
            if invocation.error and (ending := Completed()(match.invocation)).failed:
                run.failure = f"turn {match.turn_index + 1}: {ending.reason}"
    in_whole_runs = {
        turn.id
        for case in cases
        for run in runs[id(case)]
        if run.covers(len(case.turns))
        for turn in run.turns.values()
    }
    # A conversation that opens like this case and goes on as another is a run of that one alone.
    return [
        [
            run
            for run in runs[id(case)]
            if run.covers(len(case.turns)) or not in_whole_runs.issuperset(turn.id for turn in run.turns.values())
        ]
        for case in cases
    ]


def _prefer_own(matches: list[Match], invocation: Invocation) -> list[Match]:
    """Of several cases with the same prompt, keep those that were made from this trace, if there are any."""
    own = [match for match in matches if invocation.trace_id in match.case.trace_ids]
    # One trace can hold the same words twice, as when an agent passes them on to a remote one.
    return [match for match in own if _calls_the_same_tools(match)] or own or matches


def _calls_the_same_tools(match: Match) -> bool:
    if match.reference is None:
        return False
    expected, actual, _ = compared_calls(match.invocation, match.reference)
    return [call.name for call in expected] == [call.name for call in actual]


def _run_to_continue(runs: list[Run], turn: int, invocation: Invocation) -> Run:
    waiting = [run for run in reversed(runs) if turn - 1 in run.turns and turn not in run.turns] if turn else []
    before = invocation.history[-1] if invocation.history else None
    if before and before.id:
        fitting = [run for run in waiting if run.turns[turn - 1].id == before.id]
    else:
        said = before.final_response if before else None
        fitting = sorted(
            waiting,
            key=lambda run: (
                run.turns[turn - 1].session_id != invocation.session_id,
                run.turns[turn - 1].final_response != said,
            ),
        )
    if fitting:
        return fitting[0]
    runs.append(Run())
    return runs[-1]
