"""CrewAI under OpenInference."""

from __future__ import annotations

import re
from typing import Any

from tracegrade.assembly.dialects.messages import read_transcript
from tracegrade.assembly.dialects.model import ChatMessage, Transcript
from tracegrade.assembly.dialects.openinference.messages import plain_message, raw_messages
from tracegrade.assembly.dialects.openinference.span import OpenInferenceSpan
from tracegrade.assembly.dialects.openinference.values import fields_of, recorded_value, unwrapped_value
from tracegrade.assembly.dialects.values import label, parse

_KICKOFFS = (".kickoff", ".kickoff_async", ".akickoff")
_DELEGATIONS = ("delegate_work_to_coworker", "ask_question_to_coworker")
# Older releases record objects as their reprs.
_ROLE = re.compile(r"\brole=(?:'([^']{1,200})'|([^,']{1,200}), goal=)")
_ARGUMENTS = re.compile(r"\barguments=(\{.*\})", re.DOTALL)


class CrewAISpan(OpenInferenceSpan):
    """A span from OpenInference's CrewAI instrumentation."""

    def adapt(self) -> None:
        if self.kind == "agent":
            self.agent = self._role()
        elif self.chain and self.span.name.endswith(_KICKOFFS):
            self.kind = "agent"  # a crew's agents work on one request together
        elif self.kind == "tool":
            self.delegation = self.tool.lower().replace(" ", "_") in _DELEGATIONS
            given = fields_of(self.arguments)
            if self.arguments and given.keys() >= {"tool_string", "calling"}:
                calling = given["calling"]
                found = _ARGUMENTS.search(calling) if type(calling) is str else None
                arguments = found[1] if found else calling.get("arguments") if type(calling) is dict else None
                self.arguments = None if arguments is None else unwrapped_value(self.arguments, arguments)

    def _role(self) -> str | None:
        """Return the agent's role, which is its name. The span's own name is a method's, and may hold the task."""
        get = self.span.attributes.get
        if role := label(get("agent.name") or get("graph.node.id")):
            return role.strip()
        agent = self._fields("input.value").get("agent")
        if type(agent) is dict:
            role = label(agent.get("role"))
        elif type(agent) is str and (found := _ROLE.search(agent)):
            role = found[1] or found[2]
        role = role or label(self._fields("output.value").get("agent"))
        if role is None and not self.span.name.startswith(("Task.", "Agent.")):
            role = label(self.span.name.partition(".")[0])
        return role and role.strip()

    def input(self) -> Transcript | None:
        if self.kind == "model":
            return super().input()
        get = self.span.attributes.get
        asked = self._fields("input.value").get("messages")
        found = (
            plain_message(get("task_description") or asked, "user") or raw_messages(asked, "user") or super().input()
        )
        if found:
            return found
        # With no input that is a question, the request is the first task, as its inputs filled it in.
        returned = self._fields("output.value")
        tasks = returned.get("tasks_output")
        task = tasks[0] if tasks and type(tasks) is list else None if self.chain else returned
        return plain_message(task.get("description"), "user") if type(task) is dict else None

    def output(self) -> Transcript | None:
        value, truncated = parse(self.span.attributes.get("output.value"))
        if self.kind != "model" and type(value) is dict and type(value.get("raw")) is str:
            return Transcript([ChatMessage("assistant", value["raw"])], truncated and next(reversed(value)) == "raw")
        found = super().output()
        if found is None and self.kind == "model" and type(value) is list:
            found = read_transcript({"tool_calls": value}, "assistant")
            if found and truncated:
                found.mark_truncated()
        return found

    def _fields(self, key: str) -> dict[str, Any]:
        return fields_of(recorded_value(self.span.attributes.get(key)))
