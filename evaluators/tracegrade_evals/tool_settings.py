"""What users state about their tools, as in the config's `tools:`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, field_validator, model_validator

from tracegrade_evals.validation import describe_errors

Expected = str | bool | int | float | None


class ToolSetting(BaseModel):
    """What is stated about a tool. Whatever is left out is worked out from the trace."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    writes: bool | None = None
    """Whether calling it changes something."""
    succeeded_when: dict[str, tuple[Expected, ...]] | None = None
    """Fields of the result, with dots for nested ones, each with the values that mean success."""

    @field_validator("succeeded_when", mode="before")
    @classmethod
    def _lists_of_values(cls, fields: Any) -> Any:
        if fields is None:
            return None
        if not isinstance(fields, Mapping) or not fields:
            raise ValueError("give fields of the result with their values, such as {status: ok}")
        listed = {key: value if isinstance(value, list | tuple) else [value] for key, value in fields.items()}
        for key, values in listed.items():
            if not isinstance(key, str) or not all(key.split(".")):
                raise ValueError(f"{key!r} is not a field's name, such as status or payment.status")
            if not values or not all(isinstance(value, Expected) for value in values):
                raise ValueError(f"give {key} a plain value or a list of them; name a nested field as {key}.FIELD")
        return listed

    @model_validator(mode="after")
    def _states_something(self) -> Self:
        if self.writes is None and self.succeeded_when is None:
            raise ValueError("set writes or succeeded_when")
        return self


class ToolSettings:
    """The settings of all tools, by names that may hold the wildcards `*` and `?`. Raises ValueError for a mistake."""

    def __init__(self, settings: Mapping[str, ToolSetting | Mapping[str, Any]] | None = None) -> None:
        try:
            valid = TypeAdapter(dict[str, ToolSetting]).validate_python(settings) if settings else {}
        except ValidationError as error:
            raise ValueError(describe_errors(error, ToolSetting.model_fields, "tools")) from error
        self._exact = {name: each for name, each in valid.items() if set(name).isdisjoint("*?[")}
        self._wildcards = [(name, each) for name, each in valid.items() if name not in self._exact]
        stated = [(name, each.model_dump()) for name, each in (*sorted(self._exact.items()), *self._wildcards)]
        text = json.dumps(stated, sort_keys=True)
        self.digest = hashlib.blake2b(text.encode(), digest_size=4).hexdigest() if valid else ""
        """Equal for settings that mean the same, and empty when there are none."""

    def writes(self, tool: str) -> bool | None:
        """Return whether the tool is stated to change something, or None if that is not stated."""
        return next((each.writes for each in self._matching(tool) if each.writes is not None), None)

    def succeeded_when(self, tool: str) -> Mapping[str, tuple[Expected, ...]] | None:
        """Return the fields and values that are stated to mean success."""
        return next((each.succeeded_when for each in self._matching(tool) if each.succeeded_when), None)

    def _matching(self, tool: str) -> list[ToolSetting]:
        """Return the tool's own entry, and then those with wildcards in the order written."""
        found = [each for pattern, each in self._wildcards if fnmatchcase(tool, pattern)]
        return [self._exact[tool], *found] if tool in self._exact else found

    def __bool__(self) -> bool:
        return bool(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ToolSettings) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


NO_TOOL_SETTINGS = ToolSettings()
ToolsLike = ToolSettings | Mapping[str, ToolSetting | Mapping[str, Any]]
