"""Holds one conversation with the agent, and exports its telemetry."""

import asyncio

from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part

from .agent import RELEASE, root_agent
from .telemetry import set_up_telemetry

PROMPTS = ("I am customer C-2041. Where is order A-1001?", "It arrived dented. Please refund it.")


async def converse() -> None:
    async with InMemoryRunner(agent=root_agent) as runner:
        session = await runner.session_service.create_session(app_name=runner.app_name, user_id="customer")
        for prompt in PROMPTS:
            print(f"user:  {prompt}")
            message = Content(role="user", parts=[Part(text=prompt)])
            async for event in runner.run_async(user_id=session.user_id, session_id=session.id, new_message=message):
                if event.is_final_response() and event.content and event.content.parts:
                    print(f"agent: {event.content.parts[0].text}")


if __name__ == "__main__":
    set_up_telemetry(service="refunds", version=RELEASE, environment="example")
    asyncio.run(converse())
