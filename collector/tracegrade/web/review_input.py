"""What a reviewer may send, from the API or the page."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, model_validator

from tracegrade.store.reviews import ExpectedCall, Label, Review

LONGEST_NOTE = 10_000
LONGEST_RESPONSE = 100_000
LONGEST_NAME = 256
MOST_CALLS = 200


class CallInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)]
    args: dict[str, JsonValue] = {}

    def expected(self) -> ExpectedCall:
        return ExpectedCall(self.name, self.args)


class ReviewInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    label: Label | None = None
    note: str | None = Field(default=None, max_length=LONGEST_NOTE)
    expected_response: str | None = Field(default=None, max_length=LONGEST_RESPONSE)
    expected_tool_calls: list[CallInput] | None = Field(default=None, max_length=MOST_CALLS)
    reviewed_at: str | None = None
    """Ignored, so that a review that was read can be changed and sent back."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.label or self.note) and self.expected_response is None and self.expected_tool_calls is None:
            raise ValueError("a review needs a label, a note, an expected_response or expected_tool_calls")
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
