"""A mute of one fault does not hide another that the same evaluator found in the turn."""

import pytest

from tracegrade.config.mutes import Mute
from tracegrade.store.mute_set import MuteSet
from tracegrade_evals import Invocation, Outcome, Result, Score, ToolCall
from tracegrade_evals.catalog import BUILT_IN
from tracegrade_evals.faults import with_faults

FEE = ToolCall("get_fee", {}, {"fee": 80})
BROKEN = (ToolCall("refund", {}, error="the bank is down"), ToolCall("check_cache", {}, error="the cache is down"))
INVENTED = (ToolCall("look", {"order_id": "ORD-48213"}, "ok"), ToolCall("refund", {"order_id": "ORD-99175"}, "ok"))
LOOPS = (ToolCall("poll", {}, "same"),) * 7 + (ToolCall("refund", {}, "same"),) * 6
LEAKS = "Use the card 4539 1488 0343 6467, or the key AKIAQ7HZ3XKD5TNB2WLM."
CASES = [
    ("grounding", {}, (FEE,), "The fee is $95, and your order is ORD-48213.", "pattern", "95", "8213"),
    ("tool_errors", {}, BROKEN, "Done.", "pattern", "check_cache", "refund"),
    ("tool_errors", {}, BROKEN, "Done.", "tool", "check_cache", "refund"),
    ("tool_arguments", {}, INVENTED, "Done.", "tool", "look", "refund"),
    ("tool_loops", {}, LOOPS, "Done.", "tool", "poll", "refund"),
    ("tool_policy", {"forbidden": ["look", "refund"]}, INVENTED, "Done.", "pattern", "look", "refund"),
    ("data_leak", {}, (FEE,), LEAKS, "pattern", "reveals a card", "reveals a key"),
]


def result_of(name, score):
    return Result(name, Outcome.FAIL, 0, score.reason, score.code, evidence=score.evidence, details=score.details)


@pytest.mark.parametrize(("name", "settings", "calls", "answer", "key", "first", "second"), CASES)
def test_a_failure_is_muted_only_if_each_of_its_faults_is(name, settings, calls, answer, key, first, second):
    turn = Invocation(user_text="What is the fee?", final_response=answer, tool_calls=calls)
    failure = result_of(name, BUILT_IN[name](**settings).evaluate(turn))
    one, other = (Mute(evaluator=name, **{key: value}) for value in (first, second))
    muted = [bool(MuteSet(mutes, {}).muted(turn, [failure])) for mutes in ([one], [other], [one, other])]
    assert muted == [False, False, True], failure
    assert not one.matches(turn, failure)


@pytest.mark.parametrize(("count", "muted"), [(50, True), (51, False)])
def test_faults_that_are_too_many_to_list_are_not_muted(count, muted):
    singles = [Score(0, f"fault {number}", code="bad") for number in range(count)]
    failure = result_of("own", with_faults(singles[0], singles))
    assert Mute(evaluator="own", code="bad").matches(Invocation(), failure) is muted


@pytest.mark.parametrize("faults", [3, "many", ["late"], [{"code": 1}]])
def test_a_custom_evaluators_own_details_are_no_list_of_faults(faults):
    failure = result_of("own", Score(0, code="bad", details={"faults": faults}))
    assert Mute(evaluator="own", code="bad").matches(Invocation(), failure)
