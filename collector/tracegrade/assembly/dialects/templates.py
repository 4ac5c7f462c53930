"""Takes a request out of the prompt template that a framework wrapped around it.

The model call that shows the template is often recorded by the model's own SDK, so it is known by its text alone.
"""

from __future__ import annotations

import re

CREWAI_TASK = "\nCurrent Task: "
# How each of the sections that CrewAI may put after a task begins.
_AFTER_TASK = re.compile(
    r"\n+(?:This is the (?:expect(?:ed)? criteria|context you're)|Begin! This is|Provide your complete response:"
    r"|# (?:Useful context|Memories from)|Additional Information:)"
)


def split_crewai_task(prompt: str) -> tuple[str, str]:
    """Return the task's description, and what the template added after it."""
    text = prompt.removeprefix(CREWAI_TASK)
    found = _AFTER_TASK.search(text)
    return (text[: found.start()], text[found.start() :].strip()) if found else (text, "")
