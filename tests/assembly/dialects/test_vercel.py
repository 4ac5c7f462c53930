"""The Vercel AI SDK, in each version's attributes."""

import json

import pytest

from tests.support.spans import agent, chat, says, span, user
from tracegrade.assembly import rebuild
from tracegrade_evals.invocation import Attachment, Need, Usage


def own(number, parent, operation, values, **fields):
    attributes = {"ai.operationId": operation, **{f"ai.{key}": value for key, value in values.items()}}
    return span(number, parent, operation, attributes=attributes, **fields)


def only(*spans):
    [one] = rebuild(spans).invocations
    return one.invocation


def test_version_4_is_read():
    step = {
        "prompt.messages": [{"role": "user", "content": [{"type": "text", "text": "Where is 7?"}]}],
        "response.toolCalls": [{"toolCallId": "c1", "toolName": "lookup", "args": '{"id": 7}'}],
        "usage.promptTokens": 10,
        "usage.completionTokens": 2,
        "model.id": "small",
    }
    root = {"telemetry.functionId": "desk", "telemetry.metadata.thread_id": "t-1", "response.text": "In Oslo."}
    asked = own(2, 1, "ai.generateText.doGenerate", step)
    asked.attributes["ai.prompt.tools"] = [json.dumps({"name": "lookup", "parameters": {"type": "object"}})]
    got = only(
        own(1, None, "ai.generateText", {**root, "usage.promptTokens": 10}, until=9),
        asked,
        own(3, 1, "ai.toolCall", {"toolCall.name": "lookup", "toolCall.id": "c1", "toolCall.result": '"Oslo"'}),
    )
    assert (got.user_text, got.final_response, got.session_id) == ("Where is 7?", "In Oslo.", "t-1")
    assert (got.framework, got.agent, got.model, got.usage) == ("vercel-ai", "desk", "small", Usage(1, 10, 2))
    assert [(call.name, call.args, call.result) for call in got.tool_calls] == [("lookup", {"id": 7}, "Oslo")]
    assert got.tools_of("desk")[0].parameters == {"type": "object"}


@pytest.mark.parametrize(
    "result",
    [
        {"result": {"city": "Oslo"}},
        {"output": {"type": "json", "value": {"city": "Oslo"}}},
        {"output": {"type": "content", "value": [{"type": "text", "text": '{"city": "Oslo"}'}]}},
    ],
)
def test_earlier_turns_keep_their_calls_and_files_are_noted(result):
    call = {"toolCallId": "c1", "toolName": "lookup"}
    photo = {"type": "file", "mediaType": "image/png", "data": "AAAA"}
    messages = [
        {"role": "user", "content": "Where is 7?"},
        {"role": "assistant", "content": [{"type": "tool-call", **call, "input": {"id": 7}}]},
        {"role": "tool", "content": [{"type": "tool-result", **call, **result}]},
        {"role": "assistant", "content": [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "Oslo."}]},
        {"role": "user", "content": [{"type": "text", "text": "This one?"}, photo]},
    ]
    got = only(own(1, None, "ai.streamText.doStream", {"prompt.messages": messages, "response.text": "Yes."}))
    [turn] = got.history
    assert (turn.final_response, turn.tool_calls[0].args, turn.tool_calls[0].result) == (
        "Oslo.",
        {"id": 7},
        {"city": "Oslo"},
    )
    assert (got.user_text, got.attachments) == ("This one?", (Attachment("user", "image", "image/png"),))


def test_a_generated_object_is_the_answer():
    got = only(
        own(1, None, "ai.generateObject", {"prompt": {"system": "Sort.", "prompt": "2 1"}, "response.object": [1, 2]})
    )
    assert (got.user_text, got.final_response) == ("2 1", "[1, 2]")


def test_a_truncated_prompt_is_marked():
    got = only(own(1, None, "ai.streamText.doStream", {"prompt.messages": '[{"role":"user","content":"Where i'}))
    assert got.lacks(Need.USER_TEXT)


@pytest.mark.parametrize("scope", ["gen_ai", "my-tracer"])
def test_the_model_in_a_spans_name_is_not_the_agent(scope):
    root = agent(1, name="small", scope=scope, attributes={"gen_ai.agent.name": None, "ai.settings.context.chatId": 7})
    got = only(root, chat(2, 1, [user("Hi")], says("Hello.")))
    assert (got.agent, got.session_id, got.framework) == (None, "7", "vercel-ai")
