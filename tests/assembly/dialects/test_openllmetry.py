"""OpenLLMetry, in its present form and the flattened one."""

import json

import pytest

from tests.support.spans import agent, asks, chat, says, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade_evals.invocation import Attachment, Need, Usage

SCOPE = "opentelemetry.instrumentation.langchain"


def entity(number, parent, kind, name, given=None, returned=None, **fields):
    values = {"span.kind": kind, "entity.name": name, "entity.input": given, "entity.output": returned}
    return span(number, parent, f"{name}.{kind}", attributes={f"traceloop.{k}": v for k, v in values.items()}, **fields)


def flat(number, parent, prompt, completion, more=None, **fields):
    attributes = {"llm.request.type": "chat", "gen_ai.usage.prompt_tokens": 10, **(more or {})}
    for side, messages in (("prompt", prompt), ("completion", [completion])):
        for index, message in enumerate(messages):
            attributes |= {f"gen_ai.{side}.{index}.{key}": value for key, value in message.items()}
    return span(number, parent, "openai.chat", attributes=attributes, **fields)


def message(kind, content, **fields):
    return {"lc": 1, "type": "constructor", "kwargs": {"content": content, "type": kind, **fields}}


def only(*spans):
    [one] = rebuild(spans).invocations
    return one.invocation


@pytest.mark.parametrize("given", [{"args": [], "kwargs": {"id": 7}}, {"args": [7], "kwargs": {}}])
def test_the_flattened_form_is_read(given):
    opening = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where is 7?"}]
    call = {"tool_calls.0.id": "c1", "tool_calls.0.name": "lookup", "tool_calls.0.arguments": '{"id": 7}'}
    more = {
        "llm.request.functions.0.name": "lookup",
        "llm.request.functions.0.parameters": {"type": "object"},
        "traceloop.association.properties.session_id": "s-1",
    }
    got = only(
        entity(1, None, "workflow", "desk", until=9),
        flat(2, 1, opening, call, more),
        entity(3, 1, "tool", "lookup", given, {"city": "Oslo"}),
        flat(4, 1, opening, {"role": "unknown", "content": "In Os", "finish_reason": "length"}),
        span(5, 1, "openai.embeddings", attributes={"llm.request.type": "embedding", "gen_ai.prompt.0.content": "x"}),
    )
    assert (got.user_text, got.final_response, got.finish_reason) == ("Where is 7?", "In Os", "length")
    assert (got.agent, got.session_id, got.instructions, got.usage) == ("desk", "s-1", "Be brief.", Usage(2, 20))
    assert [(call.id, call.args, call.result) for call in got.tool_calls] == [("c1", {"id": 7}, {"city": "Oslo"})]
    assert got.tools_of("desk")[0].parameters == {"type": "object"}
    assert not got.incomplete


def test_flattened_messages_are_in_the_order_of_their_numbers_and_images_are_noted():
    turns = [{"role": ("user", "assistant")[index % 2], "content": f"m{index}"} for index in range(12)]
    blocks = [{"type": "text", "text": "This?"}, {"type": "image_url", "image_url": {"url": "data:AAAA"}}]
    one = flat(1, None, [*turns, {"role": "user", "content": blocks}], {"content": "Yes."})
    one.attributes = dict(sorted(one.attributes.items()))
    got = only(one)
    assert [turn.user_text for turn in got.history] == [f"m{index}" for index in range(0, 12, 2)]
    assert (got.user_text, got.attachments) == ("This?", (Attachment("user", "image"),))


def test_a_span_that_lost_its_first_messages_keeps_the_current_one():
    prompt = [{}, {"content": "Half"}, {"role": "user", "content": "And 8?"}]
    got = only(flat(1, None, prompt, {"content": "In Rome."}, dropped_attributes=3))
    assert (got.user_text, got.final_response, got.context) == ("And 8?", "In Rome.", ())
    assert got.lacks(Need.HISTORY)
    assert not got.lacks(Need.USER_TEXT)


@pytest.mark.parametrize(
    ("output", "result", "error", "delegation"),
    [
        ('{"city": "Oslo"}', {"city": "Oslo"}, False, False),
        (message("tool", "No such order", tool_call_id="c1", status="error"), "No such order", True, False),
        (
            {"graph": "__parent__", "goto": "b", "update": {"messages": [message("tool", "Moved", tool_call_id="c1")]}},
            "Moved",
            False,
            True,
        ),
    ],
)
def test_a_langchain_tools_result_is_unwrapped(output, result, error, delegation):
    [call] = only(agent(1), tool(2, 1, "lookup", {}, {"output": output, "kwargs": {}}, scope=SCOPE)).tool_calls
    assert (call.result, call.error, call.delegation) == (result, error, delegation)


def test_arguments_truncated_inside_their_wrapper_come_from_the_request():
    cut = json.dumps({"input_str": "{'id': 7}", "tags": ["a"], "inputs": {"id": 7}})[:38]
    got = only(agent(1), chat(2, 1, None, asks(("c1", "lookup", {"id": 7}))), tool(3, 1, "lookup", cut, scope=SCOPE))
    assert [call.args for call in got.tool_calls] == [{"id": 7}]


def test_a_chain_gives_the_users_own_words_its_documents_and_its_answer():
    found = {"traceloop.entity.output": {"documents": [{"page_content": "7 is in Oslo."}]}}
    got = only(
        entity(
            1, None, "workflow", "rag", {"inputs": {"input": "Where is 7?"}}, {"outputs": {"answer": "Oslo"}}, until=9
        ),
        span(2, 1, attributes={"gen_ai.operation.name": "vector_db_retrieve", **found}, scope=SCOPE),
        chat(3, 1, [user("Question: Where is 7?")], says("Answer: Oslo"), scope=SCOPE),
    )
    assert (got.user_text, got.final_response, got.framework) == ("Where is 7?", "Oslo", "langchain")
    assert "7 is in Oslo." in got.context


def test_a_template_filled_on_its_own_is_no_invocation():
    assert not rebuild([entity(1, None, "workflow", "ChatPromptTemplate", {"inputs": {"input": "Hi"}})]).invocations


def test_a_graph_that_pauses_has_not_failed():
    paused = tool(2, 1, "ask", scope=SCOPE, failed=True, attributes={"error.type": "GraphInterrupt"})
    assert only(agent(1), paused).tool_calls[0].error is False


def test_a_sub_agent_whose_work_is_beside_its_span_has_its_own_instructions_and_tools():
    task = entity(4, 2, "task", "refunds", until=8)
    task.attributes["traceloop.association.properties.lc_agent_name"] = "refunds"
    declared = {"gen_ai.system_instructions": "Refund.", "gen_ai.tool.definitions": [{"name": "pay"}]}
    got = only(
        agent(1, name="desk", scope=SCOPE),
        tool(2, 1, "ask_refunds", call_id="c1", until=9, scope=SCOPE),
        agent(3, 2, "refunds", until=8, scope=SCOPE),
        task,
        chat(5, 4, [user("Pay")], asks(("c2", "pay", {})), attributes=declared, scope=SCOPE),
    )
    assert [(one.name, one.instructions) for one in got.agents] == [("desk", None), ("refunds", "Refund.")]
    assert [(call.agent, call.parent_call_id) for call in got.tool_calls] == [("desk", None), ("refunds", "c1")]
