"""OpenInference as it is specified, and as frameworks bend it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.openinference import asks, llm, lookup_turn, shown, step
from tests.support.spans import span
from tracegrade.assembly import rebuild
from tracegrade.assembly.dialects.openinference.values import without_repr
from tracegrade_evals.invocation import Attachment, Need

HELLO, HI = ("user", "Hello"), ("assistant", "Hi.")


def invocations(*spans):
    result = rebuild(spans)
    assert not result.unreadable
    return [one.invocation for one in result.invocations]


def test_spans_made_by_hand_are_read():
    [got] = invocations(*lookup_turn())
    [call] = got.tool_calls
    assert (got.agent, got.user_text, got.final_response) == ("helper", "Where is order 7?", "In Oslo.")
    assert (call.id, call.args, call.result) == ("c1", {"id": 7}, {"city": "Oslo", "late": False})
    assert (got.context, got.framework, got.incomplete) == (("Oslo is a depot.",), None, frozenset())


@given(st.dictionaries(st.text(), st.lists(st.none() | st.booleans() | st.integers() | st.text()), max_size=3))
def test_a_python_repr_reads_as_its_value(value):
    if not repr(value).startswith('{"'):
        assert json.loads(without_repr(repr(value))) == value


@pytest.mark.parametrize("text", ["[1] See above", "{'a': Thing()}", "{1, 2}", "['\\d']", "[" * 5000 + "]" * 5000])
def test_text_that_is_no_plain_repr_stays_text(text):
    assert without_repr(text) == text


def test_a_chain_gives_the_question_that_a_template_wrapped():
    passage = {"reranker.output_documents.0.document.content": "Bags: 8 kg."}
    [got] = invocations(
        span(1, until=100),
        step("CHAIN", 2, 1, "rag", {"question": "How heavy?"}, "8 kg.", until=50),
        step("RETRIEVER", 3, 2, attributes={"retrieval.documents.0.document.content": "Bags: 8 kg."}),
        step("RERANKER", 4, 2, attributes=passage),
        llm(5, 2, [("user", "Answer briefly: How heavy?")], ("assistant", "A: 8 kg.")),
    )
    assert (got.user_text, got.final_response) == ("How heavy?", "8 kg.")
    assert got.context == ("Answer briefly: How heavy?", "Bags: 8 kg.")


def test_hidden_content_is_not_recorded():
    hidden = "__REDACTED__"
    [got] = invocations(
        step("AGENT", 1, None, "helper", hidden, hidden, until=100),
        step("RETRIEVER", 2, 1, "search", hidden, hidden),
        llm(3, 1, [("user", hidden)], ("assistant", hidden)),
    )
    assert (got.user_text, got.final_response, got.context) == (None, None, ())
    assert got.lacks(Need.CONTEXT)


def test_images_and_audio_are_noted_and_not_kept():
    parts = {"0.message_content.type": "text", "0.message_content.text": "What is this?"}
    parts |= {"1.message_content.type": "image", "1.message_content.image.image.url": "data:image/png;base64,AAAA"}
    parts |= {"2.message_content.type": "audio", "2.message_content.audio.audio.mime_type": "audio/wav"}
    [got] = invocations(llm(1, None, [{"role": "user"} | {f"contents.{k}": v for k, v in parts.items()}], HI))
    assert got.user_text == "What is this?"
    assert got.attachments == (Attachment("user", "image", "image/png"), Attachment("user", "audio", "audio/wav"))


def test_messages_dropped_from_a_full_span_are_read_from_the_raw_request():
    request = {"messages": [{"role": "user", "content": "Hello"}]}
    call = llm(1, None, [], HI, attributes={"input.value": request}, dropped_attributes=9, by="openai")
    del call.attributes["openinference.span.kind"]
    [got] = invocations(call)
    assert (got.user_text, got.final_response, got.framework) == ("Hello", "Hi.", "openai")


def test_a_langgraph_node_named_agent_is_no_invocation_of_its_own():
    def node(number):
        metadata = {"metadata": {"langgraph_node": "agent"}}
        return step("AGENT", number, 1, "agent", by="langchain", until=number + 2, attributes=metadata)

    request = asks("c1", "lookup", {"id": "7"})
    [got] = invocations(
        step("CHAIN", 1, None, "LangGraph", by="langchain", until=100),
        node(2),
        llm(3, 2, [HELLO], request),
        step("TOOL", 5, 1, "lookup", "7", "Oslo", by="langchain"),
        node(6),
        llm(7, 6, [HELLO, request, shown("c1", "Oslo")], HI),
    )
    assert (got.agent, got.final_response, got.tool_calls[0].args) == (None, "Hi.", {"id": "7"})


def test_a_crew_is_one_invocation():
    [got] = invocations(
        step("CHAIN", 1, None, "Crew.kickoff", returned={"raw": "Done."}, by="crewai", until=100),
        step("AGENT", 2, 1, "researcher", until=4),
        llm(3, 2, [HELLO], HI),
        step("AGENT", 5, 1, "writer", until=7),
        llm(6, 5, [("user", "Write it up")], ("assistant", "Final Answer: Done.")),
    )
    assert (got.framework, got.final_response, got.usage.model_calls) == ("crewai", "Done.", 2)


def test_a_handoff_under_another_name_is_one_call():
    [got] = invocations(
        step("AGENT", 1, until=100),
        llm(2, 1, [HELLO], asks("c1", "escalate", None), by="openai_agents"),
        step("TOOL", 3, 1, "handoff to Billing", "helper", "Billing", by="openai_agents"),
    )
    assert [(call.name, call.args, call.delegation) for call in got.tool_calls] == [("escalate", {}, True)]


def test_a_managed_agent_is_the_parent_of_its_calls():
    [got] = invocations(
        step("AGENT", 1, None, "boss.run", returned="Done.", by="smolagents", until=100),
        llm(2, 1, [HELLO], asks("c1", "clerk", {"task": "Look"})),
        step("AGENT", 3, 1, "clerk.run", returned="Found.", by="smolagents", until=9),
        step("TOOL", 4, 3, "lookup", {"args": [], "kwargs": {"id": 7}}, by="smolagents"),
    )
    assert [(call.name, call.args, call.agent, call.parent_call_id) for call in got.tool_calls] == [
        ("clerk", {"task": "Look"}, "boss", None),
        ("lookup", {"id": 7}, "clerk", "c1"),
    ]


def test_a_react_agents_answer_leaves_out_its_reasoning():
    [got] = invocations(llm(1, None, [HELLO], ("assistant", "Thought: I can answer.\nAnswer: Hi."), by="llama_index"))
    assert got.final_response == "Hi."
