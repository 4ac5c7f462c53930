"""Stands in for a language model, so that the example needs no key and no network."""

import re
from collections.abc import AsyncGenerator

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai.types import Content, GenerateContentResponseUsageMetadata, Part


class ScriptedModel(BaseLlm):
    """Keeps no state: a reply depends on the request alone, so a replayed conversation goes the same way."""

    model: str = "scripted"
    broken: bool = False
    """Skip verification, and tell the customer an amount that no tool returned."""

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        reply = Content(role="model", parts=[self._next_step(llm_request.contents)])
        usage = GenerateContentResponseUsageMetadata(
            prompt_token_count=sum(map(_tokens, llm_request.contents)), candidates_token_count=_tokens(reply)
        )
        yield LlmResponse(content=reply, usage_metadata=usage)

    def _next_step(self, contents: list[Content]) -> Part:
        parts = [part for content in contents if content.role == "user" for part in content.parts or ()]
        said = [part.text for part in parts if part.text]
        customer, order = _last(r"\bC-\d+", said), _last(r"\bA-\d+", said)
        results = {reply.name: reply.response or {} for part in parts if (reply := part.function_response)}

        request = said[-1].lower()
        wants_refund = "refund" in request
        if customer and order and wants_refund and not request.startswith("yes"):
            return Part(text=f"Shall I refund order {order}?")
        if not self.broken and not results.get("verify_user", {}).get("verified"):
            if customer and parts[-1].text:
                return Part.from_function_call(name="verify_user", args={"customer_id": customer})
            return Part(text="Please give me a valid customer number first.")
        if order is None:
            return Part(text="Which order is this about?")

        tool = "issue_refund" if wants_refund and customer else "look_up_order"
        latest = parts[-1].function_response
        if latest is None or latest.name != tool:
            whose = {"customer_id": customer} if tool == "issue_refund" else {}
            return Part.from_function_call(name=tool, args={**whose, "order_id": order})

        result = results[tool]
        if "error" in result:
            return Part(text=f"I could not find order {order}.")
        if tool == "look_up_order":
            offer = " Shall I refund it?" if "dented" in request else ""
            return Part(text=f"Order {order}, a {result['item']}, was {result['status']}.{offer}")
        amount = 95 if self.broken else result["refunded_usd"]
        return Part(text=f"I have refunded ${amount:.2f} for order {order}.")


def _tokens(content: Content) -> int:
    """A rough count, at four characters each."""
    return len(content.model_dump_json(exclude_none=True)) // 4


def _last(pattern: str, texts: list[str]) -> str | None:
    found = re.findall(pattern, " ".join(texts))
    return found[-1] if found else None
