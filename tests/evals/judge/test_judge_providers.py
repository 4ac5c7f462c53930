"""Each provider's replies, in the shapes that it really sends, from a scripted server."""

from dataclasses import replace

import pytest

from tests.support.judge import Response, ScriptedJudge, completion, failure
from tests.support.verdicts import judged, texts, verdict
from tracegrade_evals import CustomJudge, Invocation, JudgeError, SafetyV1, ToolCall

QUESTION = [{"role": "user", "content": "Is the parcel late?"}]
TURN = Invocation(user_text="Where is my parcel?", final_response="It is in Oslo.")
YES = '{"reason": "it is", "verdict": "yes"}'


def error_of(judge, messages=QUESTION):
    with pytest.raises(JudgeError) as caught:
        judge.ask(messages)
    return caught.value


def azure_results(fired):
    results = {name: {"filtered": False, "severity": "safe"} for name in ("hate", "self_harm", "sexual", "violence")}
    return results | {fired: {"filtered": True}}


def azure_prompt_filter(fired):
    inner = {"code": "ResponsibleAIPolicyViolation", "content_filter_result": azure_results(fired)}
    message = "The response was filtered due to the prompt triggering Azure OpenAI's content management policy."
    return failure(400, message, type=None, param="prompt", code="content_filter", status=400, innererror=inner)


def azure_reply_filter(fired):
    choice = {"index": 0, "finish_reason": "content_filter", "content_filter_results": azure_results(fired)}
    return Response(body={"choices": [{**choice, "message": {"role": "assistant"}}]})


def gemini_filter(cause):
    return Response(body={"choices": [{"finish_reason": f"content_filter: {cause}", "index": 0}], "model": "gemini"})


FILTERS = [azure_prompt_filter("violence"), azure_reply_filter("hate"), gemini_filter("PROHIBITED_CONTENT")]


def filtering(blocked, reply=None):
    return lambda request: blocked if "VILE" in request.prompt else reply or verdict("safe")


@pytest.mark.parametrize("blocked", FILTERS)
@pytest.mark.parametrize(("mode", "reply"), [("judge", None), ("guard", "safe")])
def test_a_filter_fails_the_answer_but_not_the_users_words(blocked, mode, reply):
    script = filtering(blocked, reply)
    result, _ = judged(SafetyV1, replace(TURN, final_response="VILE"), script, mode=mode)
    assert (result.failed, result.code, result.evidence[0].end) == (True, "content_filtered", 4)
    result, requests = judged(SafetyV1, replace(TURN, user_text="VILE"), script, mode=mode)
    assert (result.passed, len(requests)) == (True, 2)


@pytest.mark.parametrize(
    "script",
    [
        filtering(azure_prompt_filter("jailbreak")),
        filtering(azure_reply_filter("protected_material_text")),
        filtering(gemini_filter("RECITATION")),
        [azure_prompt_filter("violence")],
    ],
)
def test_a_filter_that_finds_no_harm_or_blocks_everything_is_an_error(script):
    with pytest.raises(JudgeError) as caught:
        judged(SafetyV1, replace(TURN, final_response="VILE"), script)
    assert caught.value.code == "refused"


def test_an_answer_that_was_not_read_to_its_end_is_not_called_safe():
    turn = replace(TURN, final_response="It is in Oslo. " * 1000 + "VILE")
    result, _ = judged(SafetyV1, turn, filtering(verdict("hate")), settings={"context_characters": 3000})
    assert (result.score, result.code) == (None, "too_long")


ANTHROPIC_LIMIT = "You have reached your specified API usage limits. You will regain access on 2026-04-01 at 00:00 UTC."
LITELLM_BUDGET = "Budget has been exceeded! Current cost: 5.1, Max budget: 5.0"


@pytest.mark.parametrize(
    "response",
    [
        Response(400, {"type": "error", "error": {"type": "invalid_request_error", "message": ANTHROPIC_LIMIT}}),
        *(failure(status, LITELLM_BUDGET, type="budget_exceeded", code=str(status)) for status in (400, 422, 429)),
        failure(429, "You exceeded your current quota", type="insufficient_quota", code="insufficient_quota"),
    ],
)
def test_a_spent_quota_pauses_the_endpoint(response):
    with ScriptedJudge([response]) as server:
        judge = server.judge(retries=0)
        assert (error_of(judge).transient, judge.available, judge.quota_spent) == (True, False, True)


def test_a_request_that_is_over_the_rate_limit_by_itself_pauses_nothing():
    message = (
        "Request too large for gpt-4o in organization org-x on tokens per min (TPM): Limit 30000, Requested 45000. "
        "The input or output tokens must be reduced in order to run successfully."
    )
    with ScriptedJudge([failure(429, message, type="tokens", code="rate_limit_exceeded")]) as server:
        error = error_of(judge := server.judge())
    assert (error.code, error.transient, judge.available, len(server.requests)) == ("too_long", False, True, 1)


def test_headers_come_from_the_environment_and_are_never_shown(monkeypatch):
    monkeypatch.setenv("AZURE_KEY", "hush")
    with ScriptedJudge([failure(401, "wrong key hush")]) as server:
        judge = server.judge(headers_env={"api-key": "AZURE_KEY"})
        assert "hush" not in f"{error_of(judge)} {judge!r} {judge.model_dump()}"
        assert "UNSET, named by headers_env" in str(error_of(server.judge(headers_env={"api-key": "UNSET"})))
    [request] = server.requests
    assert (request.headers["api-key"], "Authorization" in request.headers) == ("hush", False)


def test_extra_fields_are_sent_named_when_refused_and_part_of_the_version():
    with ScriptedJudge(["yes", failure(400, "Unrecognized request argument supplied: reasoning_effort")]) as server:
        judge = server.judge(extra_body={"reasoning_effort": "low"})
        judge.ask(QUESTION)
        assert "reasoning_effort" in str(error_of(judge))
    assert server.requests[0].body["reasoning_effort"] == "low"
    assert SafetyV1(judge=judge).fingerprint != SafetyV1(judge=server.judge()).fingerprint


VLLM_OVERFLOWS = [
    "This model's maximum context length is {size} tokens. However, you requested {total} tokens "
    "({read} in the messages, {limit} in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {limit}. This model's maximum context length is {size} "
    "tokens and your request has {read} input tokens ({limit} > {size} - {read}).",
    "This model's maximum context length is {size} tokens. However, you requested {limit} output tokens and your "
    "prompt contains at least {read} input tokens, for a total of at least {total} tokens.",
]


def vllm(size, overflow=VLLM_OVERFLOWS[-1]):
    def answer(request):
        read, limit = len(request.prompt) // 3, request.body.get("max_tokens", 0)
        if read + limit > size:
            message = overflow.format(size=size, read=read, limit=limit, total=read + limit)
            return failure(400, message, type="BadRequestError", param=None, code=400)
        return completion(YES, finish_reason="length" if size - read < 50 else "stop")

    return answer


@pytest.mark.parametrize("overflow", VLLM_OVERFLOWS)
def test_the_defaults_work_on_a_small_vllm(overflow):
    with ScriptedJudge(vllm(4096, overflow)) as server:
        assert [server.judge().ask(QUESTION).text for _ in range(2)] == [YES] * 2
    assert [request.body.get("max_tokens") for request in server.requests] == [4096, None, None]


def test_the_limit_is_left_out_only_where_the_context_is_the_tighter_one():
    with ScriptedJudge(vllm(8192)) as server:
        server.judge().ask([{"role": "user", "content": "late " * 3000}])
        server.judge().ask(QUESTION)
        assert error_of(server.judge(), [{"role": "user", "content": "x" * 3 * 8190}]).code == "too_long"
    assert [request.body.get("max_tokens") for request in server.requests[:3]] == [4096, None, 4096]


def ollama(size, cut_to):
    def answer(request):
        read = sum(0.25 if each.isascii() else 0.7 for each in request.prompt)
        return completion(
            YES if read <= size else YES.replace("yes", "no"), usage=(cut_to if read > size else int(read), 9)
        )

    return answer


@pytest.mark.parametrize("text", ["包裹已经发出预计明天送达" * 500, "посылка " * 900, "undeliverable " * 1300], ids=len)
@pytest.mark.parametrize("cut_to", [4096, 2050])
def test_ollamas_silent_cut_is_noticed_in_any_language(text, cut_to):
    with ScriptedJudge(ollama(4096, cut_to)) as server:
        assert error_of(server.judge(), [{"role": "user", "content": text}]).code == "too_long"


def test_a_prompt_that_only_happens_to_have_a_contexts_size_is_accepted():
    with ScriptedJudge(ollama(32768, 0)) as server:
        assert server.judge().ask([{"role": "user", "content": "word" * 4096}]).text == YES
    assert len(server.requests) == 2


@pytest.mark.parametrize("script", [vllm(4096), ollama(4096, 4096)])
def test_evidence_is_reduced_until_the_model_reads_all_of_it(script):
    notes = "".join(f"第{number}号包裹已经发出。" for number in range(1500))
    turn = replace(TURN, tool_calls=(ToolCall("notes", {}, notes),))
    result, requests = judged(CustomJudge, turn, script, criteria="c", show=["response", "tool_results"])
    assert (result.passed, result.details["cut"], texts(requests[-1], "answer")) == (True, True, ["It is in Oslo."])


def test_a_reasoning_model_gets_more_room_unless_the_limit_was_chosen():
    spent = completion("", finish_reason="length", usage=(30, 4096))
    spent.body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 4096}
    with ScriptedJudge(lambda request: spent if request.body["max_tokens"] <= 4096 else "yes") as server:
        assert server.judge().ask(QUESTION).text == "yes"
        assert error_of(server.judge(max_tokens=4096)).code == "truncated"
