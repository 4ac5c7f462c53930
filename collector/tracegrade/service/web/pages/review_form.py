"""The review form: what it starts with, and the review that it stands for once it is filled in."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import ValidationError

from tracegrade.errors import InputError
from tracegrade.service.web.messages import parse_json
from tracegrade.service.web.pages.excerpts import json_text
from tracegrade.service.web.review_input import MAX_CALLS, MAX_NOTE_CHARS, MAX_RESPONSE_CHARS, CallInput, ReviewInput
from tracegrade.store.record import Mark, Record, verdict_key
from tracegrade.store.reviews import ExpectedCall, Review
from tracegrade.workflows.invocation_json import timestamp
from tracegrade_evals import Invocation, Reference, ToolCall
from tracegrade_evals.reference import compared_calls
from tracegrade_evals.validation import describe_errors

_MAX_ARGUMENT_CHARS = 500_000
_SPARE_ROWS = 8
_MARKS: dict[str, Mark] = {"right": "right", "wrong": "wrong"}


@dataclass
class CallRow:
    """One expected tool call, as it was typed."""

    name: str = ""
    args: str = ""
    position: str = ""
    remove: bool = False

    @property
    def blank(self) -> bool:
        return not self.name.strip() and self.args.strip() in ("", "{}")


@dataclass
class ReviewForm:
    """The form's fields, held as they were typed so that a form with a fault can be shown again."""

    label: str
    note: str
    answer: str
    calls: list[CallRow]
    confirm_answer: bool
    confirm_calls: bool
    """The answer, or the calls, are expected even though they are the agent's own."""
    agent_answer: str
    agent_calls: str
    """Digests of the agent's own work when the form was made. Late data can change it before the form comes back."""
    reviewed_at: str = ""
    """That of the review that the form started from."""
    marks: dict[str, Mark | None] = field(default_factory=dict)
    """By `verdict_key`."""
    problems: dict[str, str] = field(default_factory=dict)
    """By the id of the field at fault."""

    @classmethod
    def prefilled(cls, invocation: Invocation, review: Review | None, marks: Mapping[str, Mark]) -> ReviewForm:
        review = review or Review()
        answer, made = _own_answer(invocation), _own_rows(invocation)
        expected = review.expected_response
        corrected = None if review.expected_tool_calls is None else _rows(review.expected_tool_calls)
        return cls(
            label=review.label or "",
            note=review.note or "",
            answer=answer if expected is None else expected,
            calls=made if corrected is None else corrected,
            confirm_answer=expected is not None and _answer_digest(expected) == _answer_digest(answer),
            confirm_calls=corrected is not None and _calls_digest(corrected) == _calls_digest(made),
            agent_answer=_answer_digest(answer),
            agent_calls=_calls_digest(made),
            reviewed_at=timestamp(review.reviewed_at) or "",
            marks=dict(marks),
        )

    @classmethod
    def submitted(cls, fields: Mapping[str, str]) -> ReviewForm:
        def typed(name: str) -> str:
            return fields.get(name, "").replace("\r\n", "\n")

        calls: list[CallRow] = []
        while f"name-{(at := len(calls))}" in fields:
            calls.append(
                CallRow(typed(f"name-{at}"), typed(f"args-{at}"), typed(f"position-{at}"), f"remove-{at}" in fields)
            )
        return cls(
            label=fields["action"] if fields.get("action") in ("good", "bad") else typed("label"),
            note=typed("note"),
            answer=typed("answer"),
            calls=[row for row in calls if not row.blank],
            confirm_answer="confirm_answer" in fields,
            confirm_calls="confirm_calls" in fields,
            agent_answer=typed("agent_answer"),
            agent_calls=typed("agent_calls"),
            reviewed_at=typed("reviewed_at"),
            marks={name[5:]: _MARKS.get(value) for name, value in fields.items() if name.startswith("mark-")},
        )

    @property
    def rows(self) -> list[CallRow]:
        """The calls, and empty rows in which to add more."""
        return [*self.calls, *[CallRow()] * _SPARE_ROWS]

    def marks_for(self, record: Record) -> dict[str, Mark]:
        """Return the record's marks with this form's changes. A mark on a verdict that has changed is a problem."""
        current = {*map(verdict_key, record.results), *record.marks}
        if any(mark and key not in current for key, mark in self.marks.items()):
            self.problems["verdicts"] = "A verdict that you marked has changed. Read it, and save again."
        return {key: mark for key, mark in {**record.marks, **self.marks}.items() if mark}

    def warn_of(self, other: Review) -> None:
        """Tell of a review that was saved meanwhile. The form may replace it when it is sent again."""
        self.reviewed_at = timestamp(other.reviewed_at) or ""
        self.problems["label"] = (
            f"Another review ({other.label or 'undecided'}) was saved after you opened this page. "
            "Open the page in a new tab to read it, or press the same button again to go ahead."
        )

    def review(self, invocation: Invocation, earlier: Review | None) -> Review | None:
        """Return None, and fill `problems`, if it cannot be saved."""
        answer, calls = self._corrected_answer(invocation, earlier), self._corrected_calls(invocation)
        note = self.note.strip()
        for name, text, most in (("note", note, MAX_NOTE_CHARS), ("answer", answer or "", MAX_RESPONSE_CHARS)):
            if len(text) > most:
                self.problems[name] = f"The {name} has {len(text):,} characters; the most is {most:,}."
        if self.label not in ("", "good", "bad"):
            self.problems["label"] = "Choose good or bad."
        said = self.label or note or answer is not None or calls is not None
        if not (self.problems or said or any(self.marks.values())):
            instead = (
                "use Delete review to remove it"
                if earlier
                else "choose good or bad, write a note, or correct something"
            )
            self.problems["label"] = f"There is nothing to save: {instead}."
        if self.problems:
            return None
        given = {"label": self.label or None, "note": note, "expected_response": answer, "expected_tool_calls": calls}
        return ReviewInput.model_validate(given).review() if said else Review(reviewed_at=datetime.now(UTC))

    def _corrected_answer(self, invocation: Invocation, earlier: Review | None) -> str | None:
        digest, expected = _answer_digest(self.answer), earlier.expected_response if earlier else None
        if digest == self.agent_answer and not self.confirm_answer:
            return None
        if expected is not None and digest == _answer_digest(expected):
            return expected
        if not self.answer.strip():
            return None
        if digest == _answer_digest(invocation.final_response or ""):
            return invocation.final_response if self.confirm_answer else None
        return self.answer.rstrip()

    def _corrected_calls(self, invocation: Invocation) -> list[CallInput] | None:
        kept = [(at, row) for at, row in enumerate(self.calls) if not row.remove]
        kept.sort(key=lambda each: self._position(*each))
        digest = _calls_digest([row for _, row in kept])
        if not self.confirm_calls and digest in (self.agent_calls, _calls_digest(_own_rows(invocation))):
            return None
        if len(kept) > MAX_CALLS:
            self.problems["name-0"] = f"There are {len(kept)} calls; the most is {MAX_CALLS}."
        return [call for at, row in kept if (call := self._call(at, row))]

    def _position(self, at: int, row: CallRow) -> tuple[float, float]:
        """Of two rows with one number, the one that was moved there gets the place."""
        try:
            if math.isfinite(position := float(row.position.strip() or at + 1)):
                return position, position - (at + 1)
        except ValueError:
            pass
        self.problems[f"position-{at}"] = f"Call {at + 1}: the order must be a number."
        return at + 1, 0

    def _call(self, at: int, row: CallRow) -> CallInput | None:
        try:
            args = parse_json(row.args.strip() or "{}")
            if not isinstance(args, dict):
                raise InputError('write a JSON object, such as {"id": 7}')
            return CallInput(name=row.name, args=args)
        except InputError as error:
            self.problems[f"args-{at}"] = f"Call {at + 1}, arguments: {error}."
        except ValidationError as error:
            cause = describe_errors(error) if row.name.strip() else "the tool needs a name"
            self.problems[f"{error.errors()[0]['loc'][0]}-{at}"] = f"Call {at + 1}: {cause}."
        return None


def _own_answer(invocation: Invocation) -> str:
    answer = invocation.final_response or ""
    return answer if len(answer) <= MAX_RESPONSE_CHARS else ""


def _own_rows(invocation: Invocation) -> list[CallRow]:
    rows = _rows(compared_calls(invocation, Reference()).actual)
    return rows if len(rows) <= MAX_CALLS and sum(len(row.args) for row in rows) <= _MAX_ARGUMENT_CHARS else []


def _rows(calls: Sequence[ToolCall | ExpectedCall]) -> list[CallRow]:
    return [CallRow(call.name, json_text({} if call.args is None else call.args)) for call in calls]


def _answer_digest(text: str) -> str:
    """Ignores what browsers rewrite, which is line ends and NUL, and space at the very end, which nobody can see."""
    plain = re.sub("\r\n?", "\n", text).replace("\0", "\ufffd").rstrip()
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()


def _calls_digest(rows: Sequence[CallRow]) -> str:
    def meaning(args: str) -> object:
        try:
            return parse_json(args.strip() or "{}")
        except InputError:
            return args

    # A one-line field drops line ends.
    calls = [
        (_answer_digest(re.sub("[\r\n]", "", row.name).strip()), meaning(row.args)) for row in rows if not row.blank
    ]
    return hashlib.sha256(json.dumps(calls, sort_keys=True).encode()).hexdigest()
