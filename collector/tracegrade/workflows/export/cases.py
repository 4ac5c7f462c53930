"""Writes conversations as cases, finds near-duplicates, and samples across trajectories.

A case has only the fields that every release of ADK since 1.21 accepts.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from tracegrade.workflows.export.expectations import Expectation, answer_changed, calls_changed
from tracegrade_evals import ToolCall, Turn
from tracegrade_evals.evalset import Pseudonymiser, normalised, pseudonym_kinds


@dataclass(frozen=True)
class Replacement:
    """A value that masking replaced. The original is for the pages only, and goes into no file."""

    original: str
    pseudonym: str
    turn_id: str
    typed: bool
    """It stood in a reviewer's correction or note."""


@dataclass(frozen=True)
class ExportedCase:
    """A conversation's expectations, with its entry in the evalset."""

    turns: Sequence[Expectation]
    entry: dict[str, Any]
    prompts: tuple[str, ...]
    """As they are written in the entry, normalised."""
    masked_arguments: frozenset[str]
    replaced: Counter[tuple[str, str]]
    """For each kind of value and place, such as a name in a prompt, in how many such places it was replaced."""
    replacements: tuple[Replacement, ...]

    @property
    def id(self) -> str:
        return str(self.entry["eval_id"])

    @property
    def invocation_ids(self) -> frozenset[str]:
        return frozenset(turn.known.id for turn in self.turns if turn.known.id)

    @property
    def doubt(self) -> str | None:
        return next((turn.doubt for turn in self.turns if turn.doubt), None)

    @property
    def reviewed(self) -> bool:
        return all(turn.reviewed for turn in self.turns)

    @property
    def corrected(self) -> bool:
        return any(turn.corrected for turn in self.turns)

    @property
    def content(self) -> list[bytes]:
        return [turn.content for turn in self.turns]


def exported_case(turns: Sequence[Expectation], *, mask: bool, keep: Collection[str] = ()) -> ExportedCase:
    # Withheld calls still tell which words of a prompt are a name.
    masker = (
        Pseudonymiser.of([*(turn.known.turn for turn in turns), *map(_written, turns)], keep)
        if mask
        else Pseudonymiser({})
    )
    last = turns[-1].known.id
    conversation = [_turn(turn, masker) for turn in turns]
    return ExportedCase(
        turns,
        {"eval_id": f"{last[:32]}_{last[32:]}", "conversation": conversation},
        tuple(normalised(turn["user_content"]["parts"][0]["text"]) for turn in conversation),
        frozenset(
            f"{call.name}.{next(iter(masker.value({name: None})))}"
            for turn in turns
            for call in turn.calls or ()
            for name, value in call.args.items()
            if masker.value(value) != value
        ),
        Counter(
            (kind, place)
            for turn in turns
            for place, value in _places(turn)
            if (masked := masker.value(value)) != value
            for kind in pseudonym_kinds(masked) - pseudonym_kinds(value)
        ),
        tuple(each for turn in turns for each in _replacements(turn, masker)),
    )


def _replacements(turn: Expectation, masker: Pseudonymiser) -> Iterator[Replacement]:
    known = turn.known
    typed = masker.replacements(
        [
            turn.answer if answer_changed(known) else None,
            [call.args for call in turn.calls or ()] if calls_changed(known) else None,
            known.note if turn.rubrics else None,
        ]
    )
    for original, pseudonym in masker.replacements([value for _, value in _places(turn)]).items():
        yield Replacement(original, pseudonym, known.id, original in typed)


def _places(turn: Expectation) -> Iterator[tuple[str, object]]:
    yield "prompt", turn.known.turn.user_text
    for call in turn.calls or ():
        yield from (("argument", {name: value}) for name, value in call.args.items())
        yield "result", call.result
    yield "answer", turn.answer
    yield from (("rubric", rubric.text) for rubric in turn.rubrics)


def _written(turn: Expectation) -> Turn:
    return Turn(final_response=turn.answer, tool_calls=turn.calls or (), context=tuple(r.text for r in turn.rubrics))


def _turn(turn: Expectation, masker: Pseudonymiser) -> dict[str, Any]:
    known = turn.known
    entry: dict[str, Any] = {
        "invocation_id": known.id,
        "user_content": {"role": "user", "parts": [{"text": masker.value(known.turn.user_text)}]},
    }
    if turn.answer is not None:
        entry["final_response"] = {"role": "model", "parts": [{"text": masker.text(turn.answer)}]}
    if turn.calls is not None:
        calls = {f"call_{number}": call for number, call in enumerate(turn.calls, 1)}
        entry["intermediate_data"] = {
            "tool_uses": [{"id": key, "name": c.name, "args": masker.value(c.args)} for key, c in calls.items()],
            "tool_responses": [
                {"id": key, "name": call.name, "response": masker.value(_response(call))}
                for key, call in calls.items()
                if call.has_result
            ],
        }
    if turn.rubrics:
        entry["rubrics"] = [
            {"rubric_id": rubric.id, "rubric_content": {"text_property": masker.text(rubric.text)}, "type": rubric.type}
            for rubric in turn.rubrics
        ]
    if known.record and (started_at := known.record.invocation.started_at):
        entry["creation_timestamp"] = started_at.timestamp()
    return entry


def _response(call: ToolCall) -> dict[str, Any]:
    return call.result if isinstance(call.result, dict) else {"result": call.result}


_COURTESY = frozenset({"please", "pls", "kindly", "hi", "hello", "hey", "thanks", "the", "a", "an", "just"})
_WORD = re.compile(r"[-+]?\d+(?:[.,]\d+)*|[^\s.,;:!?'\"\u2019]+")


def near_duplicates(cases: Iterable[ExportedCase]) -> dict[str, ExportedCase]:
    """Return the case that stays in place of each near-duplicate, by the duplicate's id.

    Of cases that are alike, the corrected one stays, else the reviewed, else the first.
    """
    seen: dict[object, list[ExportedCase]] = defaultdict(list)
    twins = {}
    for case in sorted(cases, key=lambda case: (not case.corrected, not case.reviewed, not case.turns[-1].reviewed)):
        # The same words with other calls count too, as no agent could pass both cases.
        marks = [(bool(case.doubt), mark) for mark in (case.prompts, _essentials(case))]
        if twin := next((other for mark in marks for other in seen[mark] if _replaces(other, case)), None):
            twins[case.id] = twin
        else:
            for mark in marks:
                seen[mark].append(case)
    return twins


def _replaces(kept: ExportedCase, case: ExportedCase) -> bool:
    """A correction or a note stays unless the other case says the same, or no agent could pass both."""
    written = case.corrected or any(turn.known.note and turn.rubrics for turn in case.turns)
    return not written or kept.content == case.content or (not case.doubt and kept.prompts == case.prompts)


def spread_sample(cases: Sequence[ExportedCase], size: int, seed: int) -> list[ExportedCase]:
    """Take one case of each trajectory before a second of any."""
    taken: Counter[object] = Counter()
    rounds = {}
    shuffled = sorted(cases, key=lambda case: hashlib.blake2b(f"{seed}:{case.id}".encode()).digest())
    for case in shuffled:
        trajectory = tuple(
            tuple(call.name for call in (turn.known.turn.tool_calls if turn.calls is None else turn.calls))
            for turn in case.turns
        )
        rounds[case.id] = taken[trajectory]
        taken[trajectory] += 1
    return sorted(shuffled, key=lambda case: rounds[case.id])[:size]


def _essentials(case: ExportedCase) -> bytes:
    words = [[word for word in _WORD.findall(prompt) if word not in _COURTESY] or [prompt] for prompt in case.prompts]
    calls = [[(call.name, call.args) for call in turn.calls or ()] for turn in case.turns]
    return msgspec.json.encode([words, calls], order="sorted")
