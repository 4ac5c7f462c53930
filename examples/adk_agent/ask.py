"""The function that `tracegrade gate --agent` calls with each prompt. It fits any ADK agent."""

from typing import Any

from google.adk.events import Event
from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part

from .agent import root_agent

_runner = InMemoryRunner(agent=root_agent)


async def ask(prompt: str, session_id: str, session_input: dict[str, Any] | None = None) -> dict[str, Any]:
    session_input = session_input or {}
    ids = {"user_id": session_input.get("user_id", "gate"), "session_id": session_input.get("session_id", session_id)}
    sessions = _runner.session_service
    if await sessions.get_session(app_name=_runner.app_name, **ids) is None:
        session = await sessions.create_session(app_name=_runner.app_name, state=session_input.get("state"), **ids)
        for earlier in session_input.get("events", ()):
            await sessions.append_event(session, Event.model_validate(earlier))
    answer, calls = "", {}
    message = Content(role="user", parts=[Part(text=prompt)])
    async for event in _runner.run_async(new_message=message, **ids):
        for call in event.get_function_calls():
            calls[call.id] = {"name": call.name, "args": call.args}
        for reply in event.get_function_responses():
            calls[reply.id]["result"] = reply.response
        if event.is_final_response() and event.content and event.content.parts:
            answer = "".join(part.text or "" for part in event.content.parts if not part.thought)
    return {"answer": answer, "tool_calls": list(calls.values())}
