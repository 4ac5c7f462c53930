"""Voice calls from LiveKit and Pipecat, whole and while they are still going."""

import json

from tests.support.pipeline import GRACE, IDLE, Pipeline
from tests.support.spans import agent, chat, says, span, user
from tracegrade.assembly import rebuild
from tracegrade_evals import Need

QUESTION = {"role": "user", "content": "Is the pool open?"}
CALL = {"id": "c1", "type": "function", "function": {"name": "hours", "arguments": '{"place": "pool"}'}}
ANSWERED = [
    QUESTION,
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "until six"},
]


def invocations(*spans):
    return [one.invocation for one in rebuild(spans).invocations]


def livekit(number, parent, name, attributes=None, **fields):
    return span(number, parent, name, attributes=attributes, scope="livekit-agents", **fields)


def livekit_turn(number, asked, said, **attributes):
    own = {"lk.pii.user_input": asked, "lk.pii.response.text": said, **attributes}
    return [
        livekit(number, 1, "agent_turn", own, until=number + 4),
        chat(number + 1, number, [user(asked)], says(said), tokens=(7, 2), scope="livekit-agents"),
        livekit(number + 2, number, "tts_request", {"gen_ai.request.model": "voice"}),
    ]


def pipecat_turn(number):
    attributes = {"turn.number": number, "conversation.id": "call"}
    return span(number, 1, "turn", attributes=attributes, until=number + 2, scope="pipecat.turn")


def pipecat_llm(number, parent, sent, said=None):
    attributes = {"gen_ai.operation.name": "chat", "input": json.dumps(sent), "output": said}
    return span(number, parent, "llm", attributes=attributes, scope="pipecat")


SESSION = livekit(1, None, "agent_session", {"gen_ai.operation.name": "invoke_workflow"}, until=900)


def test_speech_and_fixed_phrases_are_no_model_calls_and_no_turns():
    phrase = livekit(2, 1, "agent_turn", {"lk.pii.response.text": "Welcome."})
    for root in (SESSION, agent(1, until=900)):
        first, second = invocations(root, phrase, *livekit_turn(10, "Hi", "Hello."), *livekit_turn(20, "Bye", "Bye."))
        assert (first.user_text, first.usage.model_calls, second.user_text) == ("Hi", 1, "Bye")
        assert [turn.final_response for turn in second.history] == ["Hello."]


def test_an_interrupted_answer_is_incomplete():
    [got] = invocations(SESSION, *livekit_turn(10, "Hi", "Good mor", **{"lk.interrupted": True}))
    assert Need.RESPONSE in got.incomplete


def test_pipecats_tool_calls_come_from_the_next_input_wherever_that_call_stands():
    asking = [span(1, until=90), pipecat_turn(2), pipecat_llm(3, 2, [QUESTION])]
    assert {Need.TOOL_CALLS, Need.RESPONSE} <= invocations(*asking)[0].incomplete
    for parent, extra in ((2, []), (1, []), (6, [pipecat_turn(6)])):
        [got] = invocations(*asking, *extra, pipecat_llm(7, parent, ANSWERED, "Until six."))
        assert (got.user_text, got.final_response, got.session_id) == ("Is the pool open?", "Until six.", "call")
        assert [(call.name, call.args, call.result) for call in got.tool_calls] == [
            ("hours", {"place": "pool"}, "until six")
        ]
        assert not got.incomplete


def test_a_calls_turns_are_graded_while_it_goes_on_and_counted_once(database):
    pipeline = Pipeline(database)
    pipeline.send(livekit_turn(10, "Hi", "Hello."))
    turn, *inner = livekit_turn(20, "Bye", "Goodbye.")
    pipeline.wait(GRACE - 1)
    pipeline.send(inner)  # data keeps coming, and the next turn is half done
    [first] = pipeline.wait(1)
    assert (first.invocation.final_response, first.invocation.partial) == ("Hello.", False)
    pipeline.send([turn])
    ids = {record.invocation.id for record in pipeline.wait()}
    assert len(ids) == 2
    assert not any(record.invocation.partial for record in pipeline.wait(IDLE))
    pipeline.send([SESSION])
    assert {record.invocation.id for record in pipeline.wait()} == ids
    assert (pipeline.counted_invocations(), pipeline.counted_unscored()["partial"]) == (2, 0)


def test_any_chat_loop_is_graded_before_its_root_arrives(database):
    pipeline = Pipeline(database)
    pipeline.send([chat(2, 1, [user("Hi")], says("Hello."))])
    assert pipeline.wait(30) == []
    pipeline.send([chat(32, 1, [user("Hi"), says("Hello."), user("Bye")], says("Goodbye."))])
    assert [record.invocation.partial for record in pipeline.wait()] == [False, False]
    pipeline.send([agent(1)])
    assert (len(pipeline.wait()), pipeline.counted_invocations()) == (2, 2)
