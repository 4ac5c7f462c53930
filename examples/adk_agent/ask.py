"""The function that `tracegrade gate --agent` calls with each prompt. It fits any ADK agent."""

from typing import Any

from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part

from .agent import root_agent

_runner = InMemoryRunner(agent=root_agent)
_runner.auto_create_session = True


async def ask(prompt: str, session_id: str) -> dict[str, Any]:
    answer, calls = "", {}
    message = Content(role="user", parts=[Part(text=prompt)])
    async for event in _runner.run_async(user_id="gate", session_id=session_id, new_message=message):
        for call in event.get_function_calls():
            calls[call.id] = {"name": call.name, "args": call.args}
        for reply in event.get_function_responses():
            calls[reply.id]["result"] = reply.response
        if event.is_final_response() and event.content and event.content.parts:
            answer = "".join(part.text or "" for part in event.content.parts if not part.thought)
    return {"answer": answer, "tool_calls": list(calls.values())}
