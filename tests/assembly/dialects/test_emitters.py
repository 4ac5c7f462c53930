"""Emitters with attribute names of their own, and what an application adds to any span."""

import json

import pytest

from tests.support.spans import agent, chat, says, span, user
from tracegrade.assembly import rebuild
from tracegrade_evals.invocation import Need

ASKED, ANSWER = "Is parcel 7 late?", "It is on time."
ARGS = {"parcel": 7}
CALL = {"function": {"name": "track", "arguments": json.dumps(ARGS)}, "id": "c1", "type": "function"}


def only(scope, *rows):
    """Rebuild one invocation from rows of a name and attributes. The first row is the parent of the others."""
    (name, attributes), *inner = rows
    spans = [span(1, None, name, until=100, attributes=attributes, scope=scope)]
    spans += [span(n, 1, name, attributes=values, scope=scope) for n, (name, values) in enumerate(inner, 2)]
    result = rebuild(spans)
    [rebuilt] = result.invocations
    assert not result.unreadable
    return rebuilt.invocation


def calls(invocation):
    return [(call.name, call.args, call.result) for call in invocation.tool_calls]


def op(name, **values):
    return name, {"gen_ai.operation.name": name, **{key.replace("__", "."): value for key, value in values.items()}}


def spring(prompt, completion=f'["{ANSWER}"]'):
    tool = {"definition.name": "track", "call.arguments": ARGS, "call.result": '"on time"'}
    return only(
        "org.springframework.boot",
        ("chat_client", {"spring.ai.kind": "chat_client", "spring.ai.chat.client.conversation.id": "s"}),
        op("chat", gen_ai__prompt=prompt, gen_ai__completion="[]"),
        ("tool_call track", {"spring.ai.kind": "tool_call", **{f"spring.ai.tool.{k}": v for k, v in tool.items()}}),
        op("chat", gen_ai__completion=completion),
    )


def test_spring_ai_lists_texts_with_no_roles_and_no_escapes():
    got = spring(f'["Say "hello".\nBe brief.", "{ASKED}"]')
    assert (got.user_text, got.final_response, got.session_id) == (ASKED, ANSWER, "s")
    assert (calls(got), got.context) == ([("track", ARGS, "on time")], ('Say "hello".\nBe brief.',))
    assert Need.HISTORY in got.incomplete


def test_a_prompt_of_joined_messages_is_not_taken_for_the_users_text():
    joined = spring(f"Be brief.\n{ASKED}")
    assert (joined.lacks(Need.USER_TEXT), joined.doubts) == (True, ("joined_prompt",))
    assert not spring(ASKED).lacks(Need.USER_TEXT)


@pytest.mark.parametrize("scope", ["ai.koog", "named-by-the-application"])
def test_koog_writes_each_call_as_the_text_of_a_choice(scope):
    def reply(*contents):
        values = {f"gen_ai.completion.{n}.content": content for n, content in enumerate(contents)}
        return op("chat", **values, **{"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": ASKED})

    tool = {"gen_ai.tool.name": "track", "gen_ai.tool.call.id": "c1", "input.value": ARGS, "output.value": "fine"}
    got = only(scope, op("invoke_agent"), reply([CALL], [CALL | {"id": "c2"}]), ("tool.track", tool), reply(ANSWER))
    assert calls(got) == [("track", ARGS, "fine"), ("track", ARGS, None)]
    assert (got.user_text, got.interim_responses, got.final_response) == (ASKED, (), ANSWER)


def test_koogs_mask_is_no_content():
    hidden = "HIDDEN:non-empty"
    got = only(
        "ai.koog", op("invoke_agent"), op("chat", gen_ai__input__messages=hidden, gen_ai__output__messages=hidden)
    )
    assert (got.user_text, got.final_response) == (None, None)


def test_litellm_puts_tool_fields_beside_the_parts():
    asking = {"role": "assistant", "parts": [], "tool_calls": [CALL]}
    result = {"role": "tool", "parts": [{"type": "text", "content": "fine"}], "tool_call_id": "c1"}

    def request(sent, received):
        values = {"gen_ai.input.messages": sent, "gen_ai.output.messages": [received]}
        return "litellm_request", {"llm.request.type": "acompletion", **values}

    embedding = "litellm_request", {"llm.request.type": "aembedding", "gen_ai.request.model": "small"}
    first, second = request([user(ASKED)], asking), request([user(ASKED), asking, result], says(ANSWER))
    got = only("litellm", ("turn", {}), embedding, first, second)
    assert (calls(got), got.final_response, got.usage.model_calls) == ([("track", ARGS, "fine")], ANSWER, 2)


def test_litellm_overwrites_the_span_around_its_calls_with_the_last_one():
    asking = {"role": "assistant", "content": None, "tool_calls": [CALL]}
    sent = [{"role": "user", "content": ASKED}, asking, {"role": "tool", "tool_call_id": "c1", "content": "fine"}]

    def raw(number, messages, reply):
        values = {"llm.openai.messages": repr(messages), "llm.openai.choices": repr([{"message": reply}])}
        return span(number, 1, "raw_gen_ai_request", attributes=values, scope="litellm")

    last = {
        "litellm.call_id": "b",
        "llm.request.type": "completion",
        "gen_ai.input.messages": [user(ASKED), says(""), {"role": "tool", "parts": ["fine"]}],
        "gen_ai.output.messages": [says(ANSWER)],
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.completion.0.function_call.name": "track",
    }
    turn = span(1, None, "turn", until=100, attributes=last, scope="application")
    [rebuilt] = rebuild([turn, raw(2, sent[:1], asking), raw(3, sent, {"content": ANSWER})]).invocations
    got = rebuilt.invocation
    assert (calls(got), got.final_response, got.usage.model_calls) == ([("track", ARGS, "fine")], ANSWER, 2)


def test_any_agent_answers_through_a_tool():
    def asks(name, args):
        output = [{"tool.name": name, "tool.args": json.dumps(args)}]
        return op("call_llm", gen_ai__output=output, gen_ai__input__messages=[{"role": "user", "content": ASKED}])

    got = only(
        "any_agent",
        op("invoke_agent"),
        asks("track", ARGS),
        op("execute_tool", gen_ai__tool__name="track", gen_ai__tool__args=ARGS, gen_ai__output="fine"),
        asks("final_answer", {"answer": ANSWER}),
        op("execute_tool", gen_ai__tool__name="final_answer", gen_ai__output=ANSWER),
    )
    assert (got.user_text, calls(got), got.final_response) == (ASKED, [("track", ARGS, "fine")], ANSWER)


@pytest.mark.parametrize("given", [ASKED, [ASKED], [{"role": "user", "content": ASKED}], {"messages": ASKED}])
def test_mastra_keeps_the_question_and_a_structured_answer_on_the_agent(given):
    own = {"mastra.agent_run.input": given, "mastra.agent_run.output": {"text": "", "object": {"late": False}}}
    got = only("@mastra/otel-exporter", op("invoke_agent", mastra__span__type="agent_run", **own), op("chat"))
    assert (got.user_text, got.final_response) == (ASKED, '{"late":false}')


def test_mastras_notes_of_earlier_calls_are_not_what_the_agent_said():
    sent = [user("Hello"), says("[tool: track]"), says("Hi."), user(ASKED)]
    got = only("@mastra/otel-exporter", op("invoke_agent"), op("chat", gen_ai__input__messages=sent))
    assert (got.history[0].interim_responses, got.history[0].final_response) == ((), "Hi.")
    assert Need.HISTORY in got.incomplete


def test_langsmith_runs_around_a_wrapped_client():
    def run(kind, name, inputs, outputs):
        values = {"langsmith.trace.name": name, "gen_ai.prompt": inputs, "gen_ai.completion": outputs}
        return name, {"langsmith.span.kind": kind, "gen_ai.operation.name": "chat", **values}

    sent = {"messages": [{"role": "user", "content": f"Answer this: {ASKED}"}]}
    got = only(
        "langsmith",
        run("chain", "answer", {"question": ASKED}, {"output": ANSWER}),
        run("prompt", "template", {"question": ASKED}, sent),
        run("retriever", "search", {"query": "7"}, {"documents": [{"page_content": "Parcel 7 is fine."}]}),
        run("tool", "track", ARGS, {"output": "fine"}),
        run("llm", "ChatOpenAI", sent, {"choices": [{"message": {"role": "assistant", "content": ANSWER}}]}),
    )
    assert (got.user_text, got.final_response, got.usage.model_calls) == (ASKED, ANSWER, 1)
    assert (calls(got), "Parcel 7 is fine." in got.context) == ([("track", ARGS, "fine")], True)


@pytest.mark.parametrize("recorded", [{"role": "Clerk"}, "id=UUID('1') role='Clerk' goal='Help'"])
def test_a_crewai_agent_is_named_by_its_role_and_asked_its_task(recorded):
    prompt = f"\nCurrent Task: {ASKED}\n\nThis is the expected criteria: a sentence."
    task = {"input.value": {"agent": recorded}, "output.value": {"raw": ANSWER}, "openinference.span.kind": "AGENT"}
    used = {"tool_string": "", "calling": "tool_name='track' arguments={'parcel': 7}"}
    got = only(
        "openinference.instrumentation.crewai",
        ("Task._execute_core", task),
        op("chat", gen_ai__input__messages=[user(prompt)]),
        ("ToolUsage._use", {"openinference.span.kind": "TOOL", "tool.name": "track", "input.value": used}),
    )
    assert (got.agent, got.user_text, got.final_response) == ("Clerk", ASKED, ANSWER)
    assert (calls(got), got.context) == ([("track", ARGS, None)], ("This is the expected criteria: a sentence.",))


def attributes_with(values):
    [rebuilt] = rebuild([agent(1), chat(2, 1, [user(ASKED)], [says(ANSWER)], attributes=values)]).invocations
    return {key: value for key, value in rebuilt.invocation.attributes.items() if key.startswith(("metadata", "tag"))}


def test_metadata_and_tags_are_kept_without_content_secrets_or_the_frameworks_own():
    metadata = {"tier": "free", "seats": 3, "question": ASKED, "apiKey": "k", "langgraph_step": 1, "nested": {"a": 1}}
    assert attributes_with({"metadata": metadata, "tag.tags": ["eu", "beta"]}) == {
        "metadata.tier": "free",
        "metadata.seats": 3,
        "tag.tags": "beta,eu",
        "tag.beta": True,
        "tag.eu": True,
    }


def test_metadata_is_bounded_and_a_cut_value_is_left_out():
    assert len(attributes_with({"metadata": {f"k{n}": n for n in range(500)}})) == 24
    assert attributes_with({"metadata": '{"tier": "free", "region": "eu-we'}) == {"metadata.tier": "free"}
