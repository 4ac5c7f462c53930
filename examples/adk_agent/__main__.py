"""Talks to the agent as a customer would, and exports its telemetry."""

import argparse
import asyncio

from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part

from .agent import RELEASE, root_agent
from .telemetry import set_up_telemetry

CONVERSATION = ("I am customer C-2041. Order A-1001 arrived dented.", "Yes. Please refund it.")
REFUND_REQUEST = ("I am customer C-2041. I want a refund for order A-1001.", "Yes. Please refund it.")


async def converse(*prompts: str) -> list[str]:
    """Return the answers, all from one session."""
    answers = []
    async with InMemoryRunner(agent=root_agent) as runner:
        session = await runner.session_service.create_session(app_name=runner.app_name, user_id="customer")
        for prompt in prompts:
            message = Content(role="user", parts=[Part(text=prompt)])
            async for event in runner.run_async(user_id=session.user_id, session_id=session.id, new_message=message):
                if event.is_final_response() and event.content and event.content.parts:
                    answers.append(event.content.parts[0].text or "")
    return answers


async def main(refunds: int | None) -> None:
    if refunds is None:
        for prompt, answer in zip(CONVERSATION, await converse(*CONVERSATION), strict=True):
            print(f"user:  {prompt}\nagent: {answer}")
        return
    for _ in range(refunds):
        await converse(*REFUND_REQUEST)
    print(f"Release {RELEASE} answered {refunds} requests for a refund.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m examples.adk_agent", description=__doc__)
    parser.add_argument("--refunds", type=int, metavar="N", help="ask for N refunds, each in a session of its own")
    arguments = parser.parse_args()
    set_up_telemetry(service="refunds", version=RELEASE, environment="example")
    asyncio.run(main(arguments.refunds))
