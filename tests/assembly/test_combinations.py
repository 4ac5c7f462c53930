"""Approvals, side calls, several turns, structured answers and a second instrumentation, in one trace."""

import random
from pathlib import Path

import pytest

from tests.support import openinference, variations
from tests.support.spans import agent, asks, chat, says, shown, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade_evals import Need

FOLDERS = sorted(path.parent for path in Path(__file__).with_name("recorded").glob("*/*/expected.json"))
VARIATIONS = (
    variations.with_guardrail,
    variations.with_grader,
    variations.with_sdk_spans,
    variations.with_other_operation,
    variations.under_request_span,
)
ADK = {"scope": "gcp.vertex.agent"}
HOURS, PARKING = ("When do you open?", "We open at nine."), ("Can I park there?", "Behind the shop, for free.")


def read(spans, logs=()):
    return [one.invocation for one in rebuild(spans, logs).invocations]


def actions(turn):
    return turn.agent, turn.waiting, [(call.name, call.args, call.approval) for call in turn.tool_calls]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_additions_to_a_recorded_trace_leave_its_reading_or_mark_it_a_guess(folder):
    rng = random.Random(f"{folder.parent.name}/{folder.name}")
    for spans, logs in variations.read_traces(folder):
        plain = read(spans, logs)
        for _ in range(2):
            varied = spans
            for vary in VARIATIONS:
                varied = vary(varied, logs, rng) if rng.random() < 0.6 else varied
            for want, got in zip(plain, read(rng.sample(varied, len(varied)), logs), strict=True):
                assert actions(got) == actions(want)
                assert got.user_text == want.user_text or Need.USER_TEXT in got.incomplete
                assert got.final_response == want.final_response or Need.RESPONSE in got.incomplete


@pytest.mark.parametrize(
    "folder", [each for each in FOLDERS if each.name in ("chat-loop", "call-with-handoff")], ids=lambda f: f.parent.name
)
def test_a_turn_that_is_graded_before_its_trace_is_whole_already_has_its_answer(folder):
    for spans, logs in variations.read_traces(folder):
        whole = [(turn.user_text, turn.final_response) for turn in read(spans, logs)]
        spans.sort(key=lambda each: (each.end, -each.start))
        for count in range(1, len(spans)):
            early = [one.invocation for one in rebuild(spans[:count], logs).invocations if one.ended]
            assert all((turn.user_text, turn.final_response) in whole for turn in early)


def call(number, instructions, messages, reply, at, **fields):
    system = {"role": "system", "parts": [{"type": "text", "content": instructions}]}
    return chat(number, 1, [system, *messages], says(reply), at=at, tokens=(10, 1), **fields)


def texts(*spans):
    return [(one.user_text, one.final_response, one.doubts) for one in read([span(1, until=100), *spans])]


FIRST = call(2, "Help.", [user(HOURS[0])], HOURS[1], 2)
SO_FAR = [user(HOURS[0]), says(HOURS[1])]


@pytest.mark.parametrize(("history", "pause"), [(SO_FAR, 0), (SO_FAR, 9), ([], 9)])
def test_checks_in_a_chat_loop_stay_with_their_own_turn(history, pause):
    spans = [
        FIRST,
        call(3, "Grade.", [user(f"Useful? {HOURS[1]}")], "yes", 2.6),
        call(4, "Guard.", [user(f"Safe? {PARKING[0]}")], "SAFE", 3.2 + pause),
        call(5, "Help.", [*history, user(PARKING[0])], PARKING[1], 3.8 + pause),
    ]
    assert texts(*spans) == [(*HOURS, ()), (*PARKING, ())]
    assert [one.usage.model_calls for one in read([span(1, until=100), *spans])] == [2, 2]


@pytest.mark.parametrize(("instructions", "at"), [("Grade.", 3), ("Grade.", 9), ("Help.", 3)])
def test_a_grader_that_is_shown_the_history_is_no_turn(instructions, at):
    assert texts(FIRST, call(3, instructions, [*SO_FAR, user("Is the answer polite?")], "yes", at)) == [(*HOURS, ())]


def test_a_short_answer_after_a_pause_is_a_turn():
    assert len(texts(FIRST, call(3, "Help.", [*SO_FAR, user("Sundays too?")], "Yes.", 9))) == 2


@pytest.mark.parametrize(
    "second",
    [
        call(3, "Grade.", [*SO_FAR, user("How did it go?")], "It was polite, and right.", 3),
        call(3, "Help.", [user(PARKING[0])], PARKING[1], 3),
    ],
    ids=["grader that explains", "no history and no pause"],
)
def test_a_message_that_a_person_or_a_program_wrote_is_a_guess(second):
    [got] = read([span(1, until=100), FIRST, second])
    assert ("unclear_turns" in got.doubts, got.lacks(Need.USER_TEXT), got.lacks(Need.RESPONSE)) == (True, True, True)


@pytest.mark.parametrize(("reason", "doubts"), [("stop", ("unclear_turns",)), ("tool_calls", ())])
def test_with_content_off_a_pause_after_an_answer_is_a_doubt(reason, doubts):
    first = chat(2, 1, attributes={"gen_ai.response.finish_reasons": [reason]})
    assert texts(first, chat(9, 1)) == [(None, None, doubts)]


def resumed(names, reply, outer=None, **fields):
    requests = [(name, name, {"id": 7}) for name in names]
    ran = [tool(2 + n, 1, name, {"id": 7}, "done", call_id=name, **fields) for n, name in enumerate(names)]
    sent = [user("Refund 7."), asks(*requests), *(shown(name, "done") for name in names)]
    [got] = read([agent(1, attributes=outer, **fields), *ran, chat(8, 1, sent, reply, **fields)])
    return got


@pytest.mark.parametrize(("names", "approvals"), [(["refund"], ["granted"]), (["refund", "mail"], ["unknown"] * 2)])
def test_a_call_that_may_only_have_waited_for_another_is_not_granted(names, approvals):
    assert [call.approval for call in resumed(names, says("Done."), scope="strands").tool_calls] == approvals


def test_a_structured_answer_may_follow_an_approval():
    got = resumed(["refund"], asks(("a", "set_model_response", {"paid": 5})), **ADK)
    assert (got.final_response, actions(got)) == ('{"paid":5}', ("helper", False, [("refund", {"id": 7}, "granted")]))


def test_with_content_off_a_last_call_may_be_waiting():
    spans = [agent(1, **ADK), chat(2, 1, **ADK), tool(3, 1, "refund", **ADK)]
    [ended], [went_on] = read(spans), read([*spans, chat(4, 1, **ADK)])
    assert (ended.lacks(Need.TOOL_CALLS), ended.doubts, went_on.doubts) == (True, ("unclear_pause",), ())


@pytest.mark.parametrize(("scope", "answer"), [("gcp.vertex.agent", "Nine."), ("gen_ai", None)])
def test_a_returned_result_is_an_earlier_turns_answer(scope, answer):
    sent = [user(HOURS[0]), asks(("c", "hours", {})), shown("c", {"result": "Nine."}), user(PARKING[0])]
    [got] = read([agent(1, scope=scope), chat(2, 1, sent, says(PARKING[1]), scope=scope)])
    assert [turn.final_response for turn in got.history] == [answer]


def test_the_sdks_content_fills_in_for_a_framework_that_withholds_it():
    outer = chat(2, 1, None, asks(("c", "refund", None)), scope="framework")
    inner = chat(3, 2, [user("Refund 7.")], asks(("c", "refund", {"id": 7})), at=2.1, until=2.4, scope="sdk")
    [got] = read([agent(1), outer, inner])
    assert [call.args for call in got.tool_calls] == [{"id": 7}]


def test_a_planning_call_does_not_displace_the_agents_instructions():
    by, plan = {"by": "smolagents"}, "Look up the hours, then reply."
    sent = [("system", "Help."), ("user", f"New task:\n{HOURS[0]}"), ("assistant", f"Plan: {plan}"), ("user", "Go on.")]
    [got] = read(
        [
            openinference.step("AGENT", 1, None, "helper.run", {"task": HOURS[0]}, HOURS[1], until=100, **by),
            openinference.llm(2, 1, [("user", f"Make a plan for: {HOURS[0]}")], ("assistant", plan), **by),
            openinference.llm(3, 1, sent, openinference.asks("c", "final_answer", {"answer": HOURS[1]}), **by),
        ]
    )
    assert (got.user_text, got.final_response, got.instructions, got.doubts) == (*HOURS, "Help.", ())
