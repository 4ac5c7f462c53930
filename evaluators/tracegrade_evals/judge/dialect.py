"""The form of chat request that an endpoint accepts. No one form works everywhere."""

import re
from dataclasses import dataclass, replace
from typing import Any

Json = dict[str, Any]

_NAMES_LIMIT = re.compile(r"max_(completion_|output_)?tokens", re.I)
_NAMES_FORMAT = re.compile(r"response_?(format|schema|mime)|json[_ ](schema|object|mode)|structured output", re.I)
_NAMES_SYSTEM = re.compile(r"system (role|message)|developer instruction|support 'system'|roles must alternate", re.I)


@dataclass(frozen=True)
class Dialect:
    """The options to put in a chat request. `fallback` drops those that an endpoint turns out to reject."""

    # The first of each is used. A server that does not know `max_completion_tokens` silently ignores it,
    # whereas one that rejects `max_tokens` says so.
    limit_fields: tuple[str, ...] = ("max_tokens", "max_completion_tokens")
    formats: tuple[str, ...] = ("json_schema", "json_object")
    temperature: bool = True
    system_role: bool = True

    def request(self, messages: list[Json], schema: Json | None, limit: int | None, temperature: float | None) -> Json:
        body: Json = {"messages": messages if self.system_role else _without_system_role(messages)}
        if limit is not None and self.limit_fields:
            body[self.limit_fields[0]] = limit
        if temperature is not None and self.temperature:
            body["temperature"] = temperature
        if schema is not None and self.formats:
            body["response_format"] = {"type": self.formats[0]}
            if self.formats[0] == "json_schema":
                body["response_format"]["json_schema"] = {
                    "name": "reply",
                    "schema": schema,
                    "strict": _is_strict(schema),
                }
        return body

    def fallback(self, server_message: str, sent: Json) -> "Dialect | None":
        """Return the next dialect to try, if the server's error message names an option that was sent."""
        if "temperature" in sent and "temperature" in server_message.lower():
            return replace(self, temperature=False)
        if sent.keys() & self.limit_fields and _NAMES_LIMIT.search(server_message):
            return replace(self, limit_fields=self.limit_fields[1:])
        if "response_format" in sent and _NAMES_FORMAT.search(server_message):
            return replace(self, formats=self.formats[1:])
        if self.system_role and _NAMES_SYSTEM.search(server_message):
            return replace(self, system_role=False)
        return None


def _is_strict(schema: object) -> bool:
    """Whether every object requires all its properties and allows no others, as strict mode demands."""
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_strict, schema.values()))


def _without_system_role(messages: list[Json]) -> list[Json]:
    match messages:
        case [{"role": "system", "content": rules}, {"role": "user", "content": question}, *rest]:
            return [{"role": "user", "content": f"{rules}\n\n{question}"}, *rest]
    return messages
