import json

import pytest

from tests.support import otlp
from tests.support.service import Service, fetch
from tests.support.turns import quote
from tracegrade.service.web.api.invocations import difference_from
from tracegrade_evals import Invocation, Reference, ToolCall

CASE = {
    "eval_id": "fee",
    "conversation": [
        {
            "user_content": {"parts": [{"text": "What is the fee?"}]},
            "final_response": {"parts": [{"text": "The fee is $80."}]},
            "intermediate_data": {"tool_uses": [{"name": "verify"}, {"name": "get_fee", "args": {"plan": "a"}}]},
        }
    ],
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "a.evalset.json").write_text(json.dumps({"eval_set_id": "a", "eval_cases": [CASE]}))
    with Service(folder, {"evalsets": ["a.evalset.json"]}) as running:
        running.post(otlp.traces(quote("bad", "$95")))
        running.url = f"{running.web_url}/api/v1/invocations/{running.wait_for_invocations()[0]['id']}"
        yield running


def put(url, body, **headers):
    reply = fetch(f"{url}/review", body if isinstance(body, bytes) else json.dumps(body).encode(), headers, "PUT")
    return reply.status, json.loads(reply.body)


def test_a_review_is_saved_shown_replaced_and_removed(service):
    sent = {"label": "bad", "note": "a\0b", "expected_tool_calls": [{"name": "get_fee", "args": {"id": 2**70}}]}
    status, saved = put(service.url, sent)
    assert (status, saved.items() >= sent.items(), saved["expected_response"]) == (200, True, None)
    assert service.invocations()[0]["review"] == json.loads(fetch(service.url).body)["review"] == saved
    assert put(service.url, {**saved, "expected_tool_calls": []})[1]["expected_tool_calls"] == []
    assert fetch(f"{service.url}/review", method="DELETE").status == 204
    assert service.invocations()[0]["review"] is None


def test_a_verdict_is_marked_with_nothing_else_and_has_a_precision(service):
    assert put(service.url, {"verdicts": {"grounding": "wrong"}})[1]["verdicts"] == {"grounding": "wrong"}
    shown = json.loads(fetch(service.url).body)
    [result] = [each for each in shown["results"] if each["evaluator"] == "grounding"]
    assert (result["outcome"], result["dismissed"]["marked_wrong"]) == ("pass", True)
    [found] = json.loads(fetch(f"{service.web_url}/api/v1/precision").body)["precision"]
    assert (found["evaluator"], found["value"], found["count"], found["high"] > 0.5) == ("grounding", 0, 1, True)
    assert b"marked wrong" in fetch(service.url.replace("/api/v1", "")).body
    assert put(service.url, {**shown["review"], "verdicts": {"grounding": "right"}})[0] == 200
    assert put(service.url, shown["review"])[0] == 409
    assert fetch(f"{service.url}/review", method="DELETE").status == 204
    assert json.loads(fetch(f"{service.web_url}/api/v1/precision").body) == {"precision": []}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"verdicts": {"groundng": "wrong"}}, "'groundng' did not pass or fail this invocation; those that did are"),
        ({"verdicts": {"grounding": "bad"}}, "verdicts.grounding"),
        ({"verdicts": {}}, "needs a label"),
        ({}, "needs a label"),
        ([], "keys and values"),
        ({"label": "fine"}, "label"),
        ({"lable": "good"}, "lable"),
        ({"note": "x" * 10_001}, "note"),
        ({"expected_tool_calls": [{"name": " "}]}, "expected_tool_calls.0.name"),
        ({"expected_tool_calls": [{"name": "a", "args": []}]}, "expected_tool_calls.0.args"),
        ({"expected_tool_calls": [{"name": "a"}] * 201}, "200"),
        (b'{"note": NaN}', "not valid JSON"),
        (b'{"note": "\\ud800"}', "not valid JSON"),
        (b'{"note": "\xff"}', "not valid JSON"),
        pytest.param(b"[" * 100_000, "too deeply", id="deep"),
        pytest.param(b" " * (2**21 + 1), "2 MiB", id="large"),
    ],
)
def test_a_bad_review_is_refused_with_its_cause(service, body, cause):
    status, reply = put(service.url, body)
    assert (status, cause in reply["error"], service.invocations()[0]["review"]) == (400, True, None)


def test_a_review_needs_an_invocation_and_this_site(service):
    assert put(service.url[:-4], {"label": "good"})[0] == 404
    assert put(service.url, {"label": "good"}, Origin="http://127.0.0.1:1")[0] == 403


def test_one_invocation_has_its_reference_and_the_difference(service):
    got = json.loads(fetch(service.url).body)
    assert (got["reference"]["final_response"], got["difference"]["same_response"]) == ("The fee is $80.", False)
    assert got["difference"]["tool_calls"] == [
        {"kind": "missing", "name": "verify", "expected_args": {}, "actual_args": None, "index": None},
        {"kind": "other_arguments", "name": "get_fee", "expected_args": {"plan": "a"}, "actual_args": {}, "index": 0},
    ]


def test_arguments_that_were_not_recorded_are_no_difference():
    found = difference_from(Reference(tool_calls=(ToolCall("a", {"b": 1}),)), Invocation(tool_calls=(ToolCall("a"),)))
    assert (found.args_compared, found.same_response, found.tool_calls[0].kind) == (False, None, "same")


def test_a_changed_copy_does_not_replace_a_review_that_was_saved_since(service):
    _, read = put(service.url, {"label": "bad"})
    _, other = put(service.url, {**read, "note": "Theirs."})
    assert put(service.url, {**read, "note": "Mine."})[0] == 409
    assert service.invocations()[0]["review"] == other
    assert put(service.url, {**read, "note": "Theirs."})[0] == 200
    assert put(service.url, {"note": "Mine."})[1]["note"] == "Mine."
    assert fetch(f"{service.url}/review", method="DELETE").status == 204
