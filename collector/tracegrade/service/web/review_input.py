"""What a reviewer may send, from the API or the page."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated, Self

from msgspec.json import encode
from msgspec.structs import replace
from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, model_validator

from tracegrade.store.record import Mark
from tracegrade.store.reviews import ExpectedCall, Label, Review
from tracegrade.workflows.invocation_json import timestamp

MAX_NOTE_CHARS = 10_000
MAX_RESPONSE_CHARS = 100_000
MAX_NAME_CHARS = 256
MAX_CALLS = 200


def would_lose(stored: Review, seen_at: str, new: Review | None, *, same_marks: bool = True) -> bool:
    """Say whether a reviewer is about to replace or delete a review that was saved after the one they saw."""
    # As by a double click. They are compared as JSON because 1 equals True in Python.
    repeated = new is not None and encode(replace(new, reviewed_at=stored.reviewed_at)) == encode(stored)
    return not (repeated and same_marks) and (timestamp(stored.reviewed_at) or "") != seen_at


class CallInput(BaseModel):
    """A tool call that a reviewer expects."""

    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARS)]
    args: dict[str, JsonValue] = {}

    def expected(self) -> ExpectedCall:
        return ExpectedCall(self.name, self.args)


class ReviewInput(BaseModel):
    """A review as it is sent, before it is stored."""

    model_config = ConfigDict(extra="forbid")

    label: Label | None = None
    note: str | None = Field(default=None, max_length=MAX_NOTE_CHARS)
    expected_response: str | None = Field(default=None, max_length=MAX_RESPONSE_CHARS)
    expected_tool_calls: list[CallInput] | None = Field(default=None, max_length=MAX_CALLS)
    verdicts: dict[str, Mark] | None = None
    """Whether each of these evaluators was right about the invocation."""
    reviewed_at: str | None = None
    """That of the review that was read, if this is a changed copy of one."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        corrected = self.expected_response is not None or self.expected_tool_calls is not None
        if not (self.label or self.note or self.verdicts or corrected):
            raise ValueError("a review needs a label, a note, verdicts, an expected_response or expected_tool_calls")
        return self

    def review(self) -> Review:
        calls = self.expected_tool_calls
        return Review(
            label=self.label,
            note=self.note or None,
            expected_response=self.expected_response,
            expected_tool_calls=None if calls is None else tuple(call.expected() for call in calls),
            reviewed_at=datetime.now(UTC),
        )
