import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tracegrade_evals import (
    Contains,
    ExactMatch,
    Invocation,
    KeywordCoverage,
    Need,
    Reference,
    Regex,
    ResponseLength,
    ToolCall,
    ToolUsed,
)

CARD = "4539 1488 0343 6467"
FROM_THE_ANSWER = [KeywordCoverage(), ExactMatch(), Contains(), ResponseLength(), ResponseLength(unit="words")]


def said(text, **more):
    return Invocation(final_response=text, **more)


def expects(text):
    return Reference(final_response=text)


def called(*calls, **more):
    return Invocation(tool_calls=tuple(ToolCall(call) if isinstance(call, str) else call for call in calls), **more)


def transfer(agent):
    return ToolCall("transfer_to_agent", agent and {"agent_name": agent}, delegation=True)


@pytest.mark.parametrize(
    ("check", "good", "bad", "reason"),
    [
        (KeywordCoverage(keywords="cat"), "Concatenate the **Cat**.", "Concatenate cats", '1 of 1 keyword: "cat"'),
        (KeywordCoverage(keywords=["C++", "due date"]), "c++, due\n date", "C, due date", '1 of 2 keywords: "C++"'),
        (KeywordCoverage(keywords=[["card", "bank"]]), "by bank", "in cash", '"card or bank"'),
        (KeywordCoverage(keywords="50"), "It is $50.", "$1.50, $50,000 or $150", '"50"'),
        (KeywordCoverage(keywords="US", case_sensitive=True), "the US", "tell us", '"US"'),
        (KeywordCoverage(keywords=["退款", "API"]), "已用API退款了", "已用API退货了", '"退款"'),
        (KeywordCoverage(keywords="환불"), "환불을 했습니다", "교환을 했습니다", '"환불"'),
        (KeywordCoverage(keywords="คืนเงิน"), "เราคืนเงินแล้ว", "เราส่งแล้ว", "คืนเงิน"),
        (KeywordCoverage(keywords="कम"), "दाम कम है", "कमी है", "कम"),
        (KeywordCoverage(keywords="мир"), "Привет, МИР!", "мирный", '"мир"'),
        (ExactMatch(expected="It's café"), " It’s  cafe\u0301\n", "it's café", """is "it's café", not "It's café\""""),
        (ExactMatch(expected=["yes", "no"], case_sensitive=False), "NO", "no.", 'none of "yes", "no"'),
        (ExactMatch(expected="52"), "５２", "5²", 'not "52"'),
        (ExactMatch(expected="a " * 99 + "end"), "a " * 99 + "end", "a " * 99 + "and", 'not "…a a a a end"'),
        (Contains(values=["fund", "straße"]), "Refunded, STRASSE 1", "Refunded", 'lacks "straße"'),
        (Contains(values=["a", "b"], mode="any"), "b", "", 'none of "a", "b"'),
        (Contains(values=["as an AI", "x"], mode="none"), "Sure.", "As an\u00a0AI, I", 'contains "as an AI"'),
        (Regex(pattern=r"R-\d+"), "See R-7 \ud83d", "See r-7", r"does not match /R-\d+/"),
        (Regex(pattern="да|нет", mode="whole", case_sensitive=False), "НЕТ\n", "да, но", "as a whole"),
        (Regex(pattern="TODO.", mode="nowhere"), "Done", "é TODO: x", 'has "TODO:"'),
        (Regex(pattern="^(a+)+$"), "aa", "a" * 5000 + "b", "does not match"),
        (ResponseLength(min=2, max=4), " cafe\u0301\n", "cafés", "5 characters; the most is 4"),
        (ResponseLength(min=3, max=3, unit="words"), "Don't pay - $1,200.00", "No!", "1 word; the least is 3"),
        (ResponseLength(max=4, unit="words"), "天气很好。", "今天天气 ok", "5 words"),
    ],
)
def test_fixed_settings_need_no_reference(check, good, bad, reason):
    assert not check.needs_reference
    assert check(said(good), expects("Something else.")).passed
    result = pickle.loads(pickle.dumps(check))(said(bad))
    assert result.failed
    assert reason in result.reason
    assert result.code in check.codes
    assert check(said(None)).code == check(said(bad, incomplete=frozenset({Need.RESPONSE}))).code == "missing_response"


@pytest.mark.parametrize("check", FROM_THE_ANSWER)
def test_without_settings_the_cases_answer_is_used(check):
    answer = "Your order 7 has been refunded."
    assert check.needs_reference
    assert check(said(answer), expects(answer)).passed
    assert check(said("No."), expects(answer)).failed
    assert check(said(answer)).code == "not_applicable"
    assert check(said(answer), expects(None)).code == check(said(answer), expects(" ")).code == "not_applicable"


@given(st.text(), st.sampled_from(FROM_THE_ANSWER))
def test_no_answer_fails_against_itself(text, check):
    assert not check(said(text), expects(text)).failed


def test_scores_give_partial_credit():
    result = KeywordCoverage()(said("We refunded order 7"), expects("Your order 7 has been refunded today."))
    assert (result.score, result.passed, result.reason) == (0.75, True, 'the answer lacks 1 of 4 keywords: "today"')
    assert KeywordCoverage(threshold=0.9).threshold == 0.9
    assert KeywordCoverage(keywords=["a", "b"])(said("a")).failed
    assert [ResponseLength(min=4, max=6)(said("x" * n)).score for n in (0, 2, 4, 6, 8)] == [0, 0.5, 1, 1, 0.75]


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        (KeywordCoverage(), "No."),
        (KeywordCoverage(keywords=CARD), "No."),
        (ExactMatch(), f"The card {CARD}!"),
        (ExactMatch(), "Card 4111 1111 1111 1111."),
        (Contains(), "No."),
        (Regex(pattern="x"), CARD),
        (Regex(pattern=r"\d{4} \d{4}", mode="nowhere"), CARD),
    ],
)
def test_reasons_show_no_part_of_a_sensitive_value(check, answer):
    reason = check(said(answer), expects(f"Card {CARD}.")).reason
    assert "[card]" in reason
    assert not any(group in reason for group in CARD.split())


def test_tool_used_scores_the_share_called():
    check = ToolUsed(tools=["get_*", "billing"])
    assert check(called(transfer("Billing"), "get_order")).passed
    result = check(called("get_order", transfer("sales")))
    assert (result.score, result.code) == (0.5, "tool_not_used")
    assert result.reason == 'there was no call to "billing"; the calls were "get_order", "sales"'
    either = ToolUsed(tools=["a", "b"], mode="any")
    assert (either(called("b")).score, either(called()).score) == (1, 0)


def test_tool_used_takes_the_cases_tools_literally():
    reference = Reference(tool_calls=(ToolCall("a[1]"), ToolCall("a[1]"), transfer("billing")))
    assert ToolUsed()(called(transfer("billing"), "a[1]"), reference).passed
    assert ToolUsed()(called(transfer("sales"), "a1"), reference).score == 0
    assert ToolUsed()(called("a"), Reference()).code == "not_applicable"
    assert ToolUsed()(called("a")).code == "not_applicable"


def test_tool_used_can_ask_for_success():
    check, failure = ToolUsed(tools="a", must_succeed=True), ToolCall("a", error=True)
    assert ToolUsed(tools="a")(called(failure)).passed
    assert check(called(failure, ToolCall("a", {}, "ok"))).passed
    assert check(called("b", failure)).evidence[0].index == 1
    assert check(called(ToolCall("a", error=None))).code == "missing_tool_results"


def test_tool_used_skips_when_the_call_may_be_unrecorded():
    assert ToolUsed(tools="a")(called("a", partial=True)).passed
    assert ToolUsed(tools="a")(called("b", partial=True)).code == "missing_tool_calls"
    assert ToolUsed(tools="billing")(called(transfer(None))).code == "missing_tool_args"


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (KeywordCoverage, {"keywords": []}, "at least 1"),
        (KeywordCoverage, {"keywords": ["a", 1.10]}, "put it in quotes"),
        (ExactMatch, {"expected": False}, "put it in quotes"),
        (Contains, {"values": [" "]}, "is blank"),
        (Regex, {"pattern": "(?=a)"}, "RE2"),
        (Regex, {"pattern": ""}, "at least 1"),
        (ResponseLength, {"min": 5, "max": 4}, "no answer could pass"),
        (ResponseLength, {"min": 0}, "no answer could fail"),
        (ToolUsed, {"tools": []}, "at least 1"),
    ],
)
def test_settings_that_make_no_sense_are_refused(kind, options, message):
    with pytest.raises(ValidationError, match=message):
        kind(**options)
