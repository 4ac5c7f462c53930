"""What was said, what came before, how the agent was set up, and how the turn ended."""

import json

import pytest

from tests.support.spans import agent, asks, chat, log, says, shown, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade.ingest.otlp.spans import SpanEvent
from tracegrade_evals.invocation import Attachment, Need

EARLIER = [user("I am Ann."), asks(("c0", "verify", {"name": "Ann"})), shown("c0", True), says("Verified.")]


def invocation(*spans, logs=()):
    [one] = rebuild(spans, logs).invocations
    return one.invocation


def test_without_content_nothing_is_made_up():
    got = invocation(agent(1), chat(2, 1), tool(3, 1, "a", "{}", "{}"), chat(4, 1, [user("<elided>")]))
    assert (got.user_text, got.final_response, got.instructions) == (None, None, None)
    assert (got.tool_calls[0].args, got.tool_calls[0].has_result) == (None, False)
    assert Need.HISTORY in got.incomplete


def test_content_in_a_log_record_is_joined_to_its_span():
    content = {"gen_ai.input.messages": [user("Hi")], "gen_ai.output.messages": [says("Hello.")]}
    details = "gen_ai.client.inference.operation.details"
    logs = [log(1, details, attributes=content), log(9, details, attributes={"gen_ai.input.messages": [user("No")]})]
    got = invocation(chat(1), logs=logs)
    assert (got.user_text, got.final_response) == ("Hi", "Hello.")


def test_content_in_the_older_span_events_is_read():
    events = [
        SpanEvent("gen_ai.system.message", attributes={"content": "Be brief."}),
        SpanEvent("gen_ai.user.message", attributes={"content": '[{"text": "Hi"}]'}),
        SpanEvent("gen_ai.choice", attributes={"message": "Hello.", "finish_reason": "max_tokens"}),
    ]
    got = invocation(chat(1, events=events))
    assert (got.instructions, got.user_text, got.final_response) == ("Be brief.", "Hi", "Hello.")
    assert got.finish_reason == "length"


def test_resent_history_becomes_earlier_turns():
    got = invocation(chat(1, None, [*EARLIER, user("Refund me.")], says("Done.")))
    [turn] = got.history
    assert (turn.id, turn.user_text, turn.final_response) == (None, "I am Ann.", "Verified.")
    assert [(call.name, call.result) for call in turn.tool_calls] == [("verify", True)]
    assert (got.user_text, got.tool_calls, got.incomplete) == ("Refund me.", (), frozenset())


@pytest.mark.parametrize(
    ("before", "fields"),
    [
        (EARLIER[2:], {}),
        ([{"role": "assistant", "parts": [{"type": "compaction", "content": "Ann was verified."}]}], {}),
        ([], {"attributes": {"gen_ai.request.previous_response.id": "r1"}}),
        (EARLIER, {"dropped_attributes": 1}),
        ([user("I am Ann."), user("For context: [a] called a tool")], {"scope": "gcp.vertex.agent"}),
    ],
    ids=["windowed", "compacted", "kept by the provider", "attributes dropped", "relayed as prose"],
)
def test_history_that_may_have_gaps_is_marked(before, fields):
    got = invocation(chat(1, None, [*before, user("Refund me.")], says("Done."), **fields))
    assert (got.user_text, got.lacks(Need.USER_TEXT), got.lacks(Need.HISTORY)) == ("Refund me.", False, True)


def test_a_truncated_input_does_not_pass_an_earlier_message_off_as_the_current_one():
    cut = json.dumps([*EARLIER, user("Refund me.")])[:-60]
    [one] = rebuild([chat(1, None, cut, says("Done."))]).invocations
    assert one.invocation.user_text is None
    assert one.invocation.history[0].user_text == "I am Ann."
    assert {Need.HISTORY, Need.USER_TEXT} <= one.invocation.incomplete
    got = invocation(agent(1, attributes={"gen_ai.input.messages": [user("Refund me.")]}), chat(2, 1, cut))
    assert (got.user_text, got.lacks(Need.USER_TEXT)) == ("Refund me.", False)


def test_a_truncated_answer_is_read_and_marked():
    got = invocation(chat(1, None, [user("Hi")], json.dumps([says("Hello there.")])[:-12]))
    assert (got.final_response, got.incomplete) == ("Hello", {Need.RESPONSE})


def test_a_template_around_the_users_words_and_retrieved_documents_are_context():
    documents = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": [{"id": "d", "content": "Doc."}]}
    root = agent(1, attributes={"gen_ai.input.messages": [user("Why?")]})
    got = invocation(root, span(2, 1, attributes=documents), chat(3, 1, [user("Facts: none. Question: Why?")]))
    assert (got.user_text, got.context) == ("Why?", ("Facts: none. Question: Why?", "Doc."))


def test_images_are_noted_and_reasoning_is_not_the_answer():
    question, answer = user("What is this?"), says("A cat.")
    question["parts"].append({"type": "blob", "modality": "image", "mime_type": "image/png", "content": "AAAA"})
    answer["parts"].insert(0, {"type": "reasoning", "content": "Whiskers."})
    got = invocation(chat(1, None, [question], answer))
    assert (got.user_text, got.final_response) == ("What is this?", "A cat.")
    assert got.attachments == (Attachment("user", "image", "image/png"),)


def test_an_agent_that_ends_in_silence_has_an_empty_answer():
    request = asks(("c", "a", {}))
    request["parts"] += says("Let me look.")["parts"]
    silence = {"role": "assistant", "parts": []}
    got = invocation(agent(1), chat(2, 1, [user("Hi")], request), tool(3, 1, "a"), chat(4, 1, None, silence))
    assert (got.final_response, got.interim_responses) == ("", ("Let me look.",))


def test_a_call_left_for_the_client_to_run_is_not_silence():
    assert invocation(chat(1, None, [user("Hi")], asks(("c", "a", {})))).final_response is None


@pytest.mark.parametrize(
    ("scope", "name"), [("pydantic-ai", "final_result"), ("gcp.vertex.agent", "set_model_response")]
)
def test_a_structured_answer_is_not_a_tool_call(scope, name):
    got = invocation(agent(1), chat(2, 1, [user("Hi")], asks(("c", name, {"ok": True})), scope=scope))
    assert (got.final_response, got.tool_calls) == ('{"ok":true}', ())


def test_only_a_failure_that_ends_the_turn_is_its_error():
    failed = chat(2, 1, [user("Hi")], failed=True, status_message="rate limited")
    ended, recovered = invocation(agent(1), failed), invocation(agent(1), failed, chat(3, 1, None, says("Hello.")))
    assert (ended.error, ended.finish_reason, recovered.error) == ("rate limited", "error", None)


def test_gemini_schemas_become_json_schema():
    schema = {"type": "OBJECT", "properties": {"type": {"type": "ARRAY", "nullable": True, "max_items": 2}}}
    definitions = [{"function_declarations": [{"name": "a", "parameters": schema}]}]
    [declared] = invocation(chat(1, attributes={"gen_ai.tool.definitions": definitions})).tools_of(None)
    assert declared.parameters == {"type": "object", "properties": {"type": {"type": ["array", "null"], "maxItems": 2}}}


def test_a_truncated_list_of_tools_is_not_taken_for_the_whole():
    got = invocation(agent(1), chat(2, 1, attributes={"gen_ai.tool.definitions": '[{"name": "a"}, {"na'}))
    assert got.tools_of("helper") is None
    assert Need.TOOL_DEFINITIONS in got.incomplete


def test_attributes_are_plain_bounded_and_free_of_content():
    above = span(1, until=9, attributes={"tenant": "acme", "input.value": "Hi", "long": "x" * 999, "session.id": "out"})
    crowded = {"gen_ai.conversation.id": "in", "final_result": "Hello.", "list": [1]}
    resource = {"service.name": "support", "service.version": "1.2", "deployment.environment": "staging"}
    inner = chat(3, 2, attributes={"tracegrade.case_id": "k", "inner": 1})
    got = invocation(above, agent(2, 1, attributes=crowded, resource=resource), inner)
    assert (got.session_id, got.version, got.environment) == ("out", "1.2", "staging")
    assert got.attributes.items() >= {"tenant": "acme", "tracegrade.case_id": "k", **resource}.items()
    assert not got.attributes.keys() & {"input.value", "long", "final_result", "list", "inner"}
    many = invocation(agent(2, attributes={f"k{n}": n for n in range(500)}), inner).attributes
    assert (len(many), many["tracegrade.case_id"]) == (64, "k")


def test_an_empty_user_message_is_recorded_as_empty_unless_it_is_filler_after_a_tool():
    assert invocation(chat(1, None, [user("")], [says("Hi.")])).user_text == ""
    later = invocation(chat(1, None, [*EARLIER, user("")], [says("Yes?")]))
    assert (later.user_text, [turn.user_text for turn in later.history]) == ("", ["I am Ann."])
    padded = [*EARLIER[:3], user(""), EARLIER[3], user("Thanks"), user("")]
    got = invocation(chat(1, None, padded, [says("Bye.")]))
    assert (got.user_text, [turn.user_text for turn in got.history]) == ("Thanks", ["I am Ann."])
