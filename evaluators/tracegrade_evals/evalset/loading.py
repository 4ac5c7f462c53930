"""Loads the cases of an evalset file, in ADK's current or older format, or of a folder tree of such files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tracegrade_evals.evalset import schema
from tracegrade_evals.evalset.cases import Case
from tracegrade_evals.evalset.criteria import SuiteConfig, load_suite_config, read_checks
from tracegrade_evals.evalset.document import EvalsetError, field_name, read_json, validated
from tracegrade_evals.invocation import Reference, Rubric, ToolCall
from tracegrade_evals.reference.call_comparison import FRAMEWORK_CALLS, HANDOFF_TOOL

CRITERIA_FILE = "test_config.json"
_SUFFIXES = (".evalset.json", ".test.json")
_DRAFTS = "_drafts.evalset.json"
_EXPORTED_ID = re.compile("([0-9a-f]{32})[0-9a-f]{16}")


def load_cases(path: str | os.PathLike[str], *, drafts: bool = False) -> list[Case]:
    """Return the cases of a file, or of each `*.evalset.json` and `*.test.json` under a folder, in name order.

    Drafts are left out unless `drafts` is set or `path` is a drafts file. Raises `EvalsetError`.
    """
    root, unset = Path(path), SuiteConfig((), schema.MultiRunConfig())
    try:
        files = list(_files_under(root, unset, set())) if root.is_dir() else [(root, _config_in(root.parent, unset))]
    except OSError as error:
        raise EvalsetError(f"{error.filename}: {error.strerror}") from error
    if not files:
        raise EvalsetError(f"{root}: has no *.evalset.json or *.test.json file")
    drafts = drafts or _holds_drafts(root)
    return [
        replace(case, criteria=config.criteria, multi_run=config.multi_run, draft=case.draft or _holds_drafts(file))
        for file, config in files
        if drafts or not _holds_drafts(file)
        for case in read_cases(file)
        if drafts or not case.draft
    ]


def _files_under(folder: Path, inherited: SuiteConfig, seen: set[Path]) -> Iterator[tuple[Path, SuiteConfig]]:
    # Links may lead in a circle.
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    # Hidden entries are editors' leftovers, or the second copy of each file in a Kubernetes volume.
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    config = _config_in(folder, inherited)
    for entry in entries:
        if entry.is_dir():
            yield from _files_under(entry, config, seen)
        elif entry.name.lower().endswith(_SUFFIXES):
            yield entry, config


def _config_in(folder: Path, inherited: SuiteConfig) -> SuiteConfig:
    path = criteria_file_in(folder)
    return load_suite_config(path) if path else inherited


def criteria_file_in(folder: Path) -> Path | None:
    """Return the folder's `test_config.json` in any letter case, so that Linux finds what macOS and Windows do."""
    if os.path.lexists(folder / CRITERIA_FILE):
        return folder / CRITERIA_FILE
    return min((path for path in folder.glob("*") if path.name.lower() == CRITERIA_FILE), default=None)


def _holds_drafts(file: Path) -> bool:
    return file.name.lower().endswith(_DRAFTS)


def read_cases(path: Path) -> list[Case]:
    """Return a file's cases, whichever form its content has."""
    document = read_json(path)
    if not isinstance(document, list):
        return _evalset_cases(validated(schema.EvalSet, document, path), path, field_name(document, ["eval_cases"]))
    if not document:
        raise EvalsetError(f"{path}: has no cases")
    name = path.name.removesuffix(".json").removesuffix(".evalset").removesuffix(".test")
    if not (isinstance(first := document[0], dict) and first.keys() & {"name", "data"} and "query" not in first):
        turns = validated(list[schema.LegacyTurn], document, path)
        return [Case(name, tuple(map(_legacy_turn, turns)), set_id=name, path=path)]
    entries = validated(list[schema.LegacyCase], document, path)
    _reject_duplicates((entry.name for entry in entries), f"{path}: ", "name")
    return [
        _case(
            entry.name,
            map(_legacy_turn, entry.data),
            entry.tracegrade,
            f"{path}: [{at}]",
            set_id=name,
            path=path,
            session_input=entry.initial_session.model_dump(exclude_defaults=True),
        )
        for at, entry in enumerate(entries)
    ]


def _evalset_cases(evalset: schema.EvalSet, path: Path, cases_key: str) -> list[Case]:
    _reject_duplicates((entry.eval_id for entry in evalset.eval_cases), f"{path}: {cases_key}", "eval_id")
    cases = []
    for at, entry in enumerate(evalset.eval_cases):
        origin, scenario = f"{path}: {cases_key}[{at}]", entry.conversation_scenario
        turns = [_turn(turn, f"{origin}.conversation[{index}]") for index, turn in enumerate(entry.conversation)]
        cases.append(
            _case(
                entry.eval_id,
                [Reference(user_text=scenario.starting_prompt)] if scenario else turns,
                entry.tracegrade.model_copy(update={"trace_ids": _trace_ids(entry)}),
                origin,
                set_id=evalset.eval_set_id,
                path=path,
                rubrics=_rubrics(entry.rubrics, origin),
                scenario=scenario.conversation_plan if scenario else None,
                session_input=entry.session_input.model_dump(exclude_defaults=True),
                expects_state=bool(entry.final_session_state),
                text_only=not any(
                    part.inline_data or part.file_data or part.function_response
                    for turn in entry.conversation
                    for part in turn.user_content.parts
                ),
            )
        )
    return cases


def _trace_ids(entry: schema.CaseEntry) -> list[str]:
    """Return a case's trace ids. Exports put them in `invocation_id`, as older ADK releases refuse other keys."""
    exported = (_EXPORTED_ID.fullmatch(str(turn.invocation_id)) for turn in entry.conversation)
    return entry.tracegrade.trace_ids or list(dict.fromkeys(match[1] for match in exported if match))


def _case(case_id: str, turns: Iterable[Reference], own: schema.Extension, origin: str, **fields: Any) -> Case:
    checks = read_checks(own.checks, f"{origin}.tracegrade.checks")
    try:
        return Case(case_id, tuple(turns), checks=checks, draft=own.draft, trace_ids=tuple(own.trace_ids), **fields)
    except ValueError as error:
        raise EvalsetError(f"{origin}.tracegrade.checks: {error}") from None


def _turn(turn: schema.TurnEntry, origin: str) -> Reference:
    data = turn.intermediate_data
    parts = [part for event in data.invocation_events for part in event.content.parts]
    calls = data.tool_uses or [part.function_call for part in parts if part.function_call]
    responses = data.tool_responses or [part.function_response for part in parts if part.function_response]
    return Reference(
        user_text=_text(turn.user_content),
        final_response=_answer(_text(turn.final_response)) if turn.final_response else None,
        tool_calls=tuple(
            _call(call.name, call.args, _take_result(call, responses), call.id)
            for call in calls
            if call.name not in FRAMEWORK_CALLS
        ),
        rubrics=_rubrics(turn.rubrics, origin),
    )


def _legacy_turn(turn: schema.LegacyTurn) -> Reference:
    calls = tuple(_call(call.tool_name, call.tool_input) for call in turn.expected_tool_use)
    return Reference(user_text=turn.query, final_response=_answer(turn.reference), tool_calls=calls)


def _answer(text: str | None) -> str | None:
    """Treat an empty expected answer as none, since every real answer would fail against it."""
    return text if text and text.strip() else None


def _call(name: str, args: dict[str, Any], result: Any = None, call_id: str | None = None) -> ToolCall:
    return ToolCall(name, args, result, id=call_id, delegation=name == HANDOFF_TOOL)


def _take_result(call: schema.FunctionCall, unclaimed: list[schema.FunctionResponse]) -> Any:
    for at, response in enumerate(unclaimed):
        if response.id == call.id if response.id and call.id else response.name == call.name:
            return unclaimed.pop(at).response
    return None


def _text(content: schema.Content) -> str:
    return "\n".join(part.text for part in content.parts if part.text and not part.thought)


def _rubrics(entries: Sequence[schema.RubricEntry], origin: str) -> tuple[Rubric, ...]:
    _reject_duplicates((entry.rubric_id for entry in entries), f"{origin}.rubrics", "rubric_id")
    return tuple(Rubric(entry.rubric_id, entry.rubric_content.text_property, entry.type) for entry in entries)


def _reject_duplicates(ids: Iterable[str], origin: str, key: str) -> None:
    first: dict[str, int] = {}
    for at, each in enumerate(ids):
        if first.setdefault(each, at) != at:
            raise EvalsetError(f"{origin}[{at}].{key}: {each!r} is already the {key} of entry [{first[each]}]")
