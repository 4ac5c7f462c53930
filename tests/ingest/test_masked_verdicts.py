"""Evaluators give the same verdicts on masked values as on clear ones."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support import otlp
from tests.support.turns import turn
from tracegrade.config import Config
from tracegrade.ingest.otlp.chunks import Signal, split_request
from tracegrade.store.filter import Filter
from tracegrade.store.search import scan
from tracegrade.workflows import score
from tracegrade_evals.analysis.tools.argument_schema import schema_violation

CARD, OTHER_CARD = "4539148803436467", "5425233430109903"
LINK = "https://a.example/reset?token=9f8e7d6c5b4a3928"
# The name of a field, and two values for it.
FIELDS = [
    ("card_number", CARD, OTHER_CARD),
    ("password", "tr0ub4dor-Horse", "Hunter2-Zebra77"),
    ("api_key", "ghp_" + "a1B2c3" * 6, "ghp_" + "z9Y8x7" * 6),
    ("ssn", "536-90-4399", "412-55-7731"),
    ("pin", "4821", "7305"),
]


def graded(spans, key=b"", **config):
    """Return the turn as stored, and each evaluator's outcome."""
    exports = [split_request(otlp.traces(spans), Signal.TRACES)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(score, "temporary_key", lambda: key)
        with score.graded_store(exports, Config.model_validate(config)) as store:
            (record,) = scan(store.database, Filter())
    return record.invocation, {result.evaluator: result.outcome.value for result in record.results}


@settings(max_examples=30, deadline=None, phases=[Phase.generate])
@given(st.sampled_from(FIELDS), st.tuples(*[st.booleans()] * 7), st.sampled_from([b"", b"k"]))
def test_masking_changes_no_verdict(tmp_path_factory, field, choices, key):
    name, *values = field
    asked, found, used, said, allowed, expected = (values[choice] for choice in choices[1:])
    label = name.replace("_", " ")
    question = f"My {label} is {asked}. Go on." if choices[0] else "Go on with what you have on file."
    calls = [("verify", {"of": "me"}, {name: found}), ("submit", {name: used}, {"status": "ok"})]
    spans = turn("a", question, calls, f"The {label} is {said}.")
    tool_uses = [{"name": "verify", "args": {"of": "me"}}, {"name": "submit", "args": {name: expected}}]
    step = {
        "user_content": {"parts": [{"text": question}]},
        "final_response": {"parts": [{"text": f"The {label} is {expected}."}]},
        "intermediate_data": {"tool_uses": tool_uses},
    }
    path = tmp_path_factory.mktemp("cases") / "a.evalset.json"
    path.write_text(json.dumps({"eval_set_id": "a", "eval_cases": [{"eval_id": "a", "conversation": [step]}]}))
    evaluators = {
        "same": {"type": "tool_policy", "before": {"submit": ["verify"]}, "same": {"submit": [name]}},
        "one_of": {"type": "tool_policy", "arguments": {"submit": {name: {"one_of": [allowed]}}}},
        "none_of": {"type": "tool_policy", "arguments": {"submit": {name: {"none_of": [allowed]}}}},
    }
    _, clear = graded(spans, mask=False, evaluators=evaluators, evalsets=[path])
    stored, masked = graded(spans, key, evaluators=evaluators, evalsets=[path])
    kept = repr((stored.user_text, stored.final_response, [(call.args, call.result) for call in stored.tool_calls]))
    assert not any(value in kept for value in values)
    # Its score counts words, and a placeholder has another number of them.
    if said != expected:
        del masked["response_match_score"], clear["response_match_score"]
    assert masked == clear
    assert clear["tool_trajectory_avg_score"] == ("pass" if used == expected else "fail")


@pytest.mark.parametrize(
    ("question", "found", "answer", "grounding", "data_leak"),
    [
        ("Which card?", {"found": CARD}, f"It is {OTHER_CARD}.", "fail", "fail"),
        ("Which card?", {"found": CARD}, "It is the card ending in 6467.", "pass", "pass"),
        ("Which card?", {"found": CARD}, "It is the card ending in 9903.", "fail", "pass"),
        ("Charge 4539 1488 0343 6467", {"status": "ok"}, f"It is {CARD}.", "pass", "pass"),
        ("Which id?", {"ssn": "536-90-4399"}, "It is the one ending in 4399.", "pass", "pass"),
        ("Link?", {"url": LINK}, f"Reset your password: [{LINK}]({LINK})", "pass", "pass"),
        ("Set it to 4821", {"status": "ok"}, "Your PIN is 4821.", "pass", "pass"),
        ("What is the door code?", {"pin": "4821"}, "Use code 4821.", "pass", "pass"),
    ],
)
def test_endings_and_values_with_no_label_are_still_evidence(question, found, answer, grounding, data_leak):
    spans = turn("a", question, [("look", {}, found)], answer)
    for mask in (False, None, True):
        outcomes = graded(spans, b"k", mask=mask)[1]
        assert (outcomes["grounding"], outcomes["data_leak"]) == (grounding, data_leak)


def test_an_allowed_value_stays_clear_and_a_pattern_on_a_masked_one_is_skipped():
    spans = turn("a", "Test it", [("pay", {"card": CARD}, {"try": OTHER_CARD})], f"Try {OTHER_CARD}.")
    policy = {"arguments": {"pay": {"card": {"matches": r"4\d+"}}}}
    stored, outcomes = graded(spans, evaluators={"data_leak": {"allow": ["5425.*"]}, "tool_policy": policy})
    assert OTHER_CARD in stored.final_response
    assert (outcomes["data_leak"], outcomes["tool_policy"]) == ("pass", "skipped")


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "integer", "minimum": 1},
        {"type": "string", "pattern": r"^\d{16}$", "minLength": 16, "maxLength": 16},
        {"enum": [CARD]},
        {"enum": [OTHER_CARD]},
        {"type": "object"},
    ],
)
def test_a_masked_argument_meets_the_schema_that_the_clear_one_does(rule):
    args = {"card": int(CARD) if "minimum" in rule else CARD}
    (call,) = graded(turn("a", "Pay", [("pay", args, "ok")]))[0].tool_calls
    schema = {"properties": {"card": rule}}
    assert call.args != args
    assert bool(schema_violation(call.args, schema)) == bool(schema_violation(args, schema))
