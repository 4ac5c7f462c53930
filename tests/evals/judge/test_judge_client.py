import base64
import json
import os
import pickle
import socket
import ssl
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.support.judge import Response, ScriptedJudge, completion, failure, moderation
from tests.support.programs import program, wait_for
from tracegrade_evals import Judge, JudgeError
from tracegrade_evals.http import HttpResponse
from tracegrade_evals.judge import client, endpoint, metering, waiting_for_rate_limits
from tracegrade_evals.judge.errors import read_failure
from tracegrade_evals.judge.openai_api import ChatReply, Moderation, read_moderation, read_reply, tokens_used

QUESTION = [{"role": "system", "content": "Answer in JSON."}, {"role": "user", "content": "Is the parcel late?"}]
SCHEMA = {
    "type": "object",
    "properties": {"late": {"type": "boolean"}},
    "required": ["late"],
    "additionalProperties": False,
}
KEY = "not-a-real-key"


@pytest.fixture(autouse=True)
def _quick_retries_and_a_key(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_RETRY_SECONDS", 0.001)
    monkeypatch.setenv("JUDGE_KEY", f"{KEY}\n")


def error_of(judge, messages=QUESTION):
    with pytest.raises(JudgeError) as caught:
        judge.ask(messages, SCHEMA)
    return caught.value


def user(text):
    return [{"role": "user", "content": text}]


def together(count, function):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, range(count)))


def test_a_request_carries_the_key_and_the_options():
    with ScriptedJudge([completion(" yes\n", model="scripted-0613")]) as server:
        reply = server.judge(api_key_env="JUDGE_KEY", max_tokens=50).ask(QUESTION, SCHEMA)
    [request] = server.requests
    assert reply == ChatReply("yes", "scripted-0613")
    assert request.path.endswith("/v1/chat/completions")
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    assert request.body == {
        "model": "scripted",
        "messages": QUESTION,
        "max_tokens": 50,
        "temperature": 0,
        "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": SCHEMA, "strict": True}},
    }


def test_options_can_be_left_out_or_overridden():
    with ScriptedJudge(["yes"]) as server:
        server.judge(max_tokens=None, temperature=None).ask(QUESTION)
        server.judge().ask(QUESTION, {"type": "array", "items": {**SCHEMA, "required": []}}, temperature=0.7)
    bare, warm = server.requests
    assert bare.body.keys() == {"model", "messages"}
    assert "Authorization" not in bare.headers
    assert warm.body["temperature"] == 0.7
    assert warm.body["response_format"]["json_schema"]["strict"] is False


@pytest.mark.parametrize(("ending", "query"), [("/", ""), ("/chat/completions", ""), ("/?version=1", "?version=1")])
def test_base_url_forms(ending, query):
    with ScriptedJudge(["yes"]) as server:
        server.judge(base_url=server.base_url + ending).ask(QUESTION)
    assert server.requests[0].path.endswith(f"/v1/chat/completions{query}")


def test_credentials_in_the_url_are_sent_and_never_shown():
    with ScriptedJudge([failure(401)]) as server:
        judge = server.judge(base_url=server.base_url.replace("//", "//me:hush%40@") + "?key=hush")
        error = error_of(judge)
    assert server.requests[0].headers["Authorization"] == f"Basic {base64.b64encode(b'me:hush@').decode()}"
    assert "hush" not in f"{judge} {judge!r} {error}"


def test_any_text_can_be_sent():
    with ScriptedJudge(lambda request: request.prompt) as server:
        assert server.judge().ask(user("小包 📦 \ud83d")).text == "小包 📦 ?"


@pytest.mark.parametrize(
    "option",
    [
        {"base_url": "localhost:11434/hush"},
        {"base_url": "ftp://me:hush@localhost"},
        {"base_url": "http://me:hush/@localhost"},
        {"base_url": "http:///hush"},
        {"api_key_env": "sk-hush"},
        {"api_key": "hush"},
        {"headers_env": {"api-key": "sk-hush"}},
        {"headers_env": {"api-key: hush": "KEY"}},
        {"extra_body": {"messages": "hush"}},
        {"model": ""},
        {"max_concurrency": 0},
        {"timeout_seconds": float("nan")},
        {"requests_per_minute": 0},
    ],
)
def test_a_bad_option_is_named_and_not_quoted(option):
    with pytest.raises(ValidationError, match=next(iter(option))) as caught:
        Judge(**{"base_url": "http://127.0.0.1/v1", "model": "m", **option})
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(("value", "fault"), [(None, "is not set"), (" ", "is not set"), ("a\nb", "holds characters")])
def test_an_unusable_key_is_reported_before_anything_is_sent(monkeypatch, value, fault):
    monkeypatch.delenv("JUDGE_KEY") if value is None else monkeypatch.setenv("JUDGE_KEY", value)
    with ScriptedJudge(["yes"]) as server:
        error = error_of(server.judge(api_key_env="JUDGE_KEY"))
        assert "hush" not in str(error_of(server.judge(api_key_env="key_" + "hush" * 8)))
    assert (error.code, error.transient, server.requests) == ("unauthorized", False, [])
    assert "JUDGE_KEY" in str(error)
    assert fault in str(error)


def test_judges_errors_and_requests_cross_processes():
    with ScriptedJudge([failure(503)]) as server, metering() as requests:
        judge = server.judge()
        error = error_of(judge)
    same, raised, metered = pickle.loads(pickle.dumps((judge, error, requests)))
    assert (same, hash(same), metered) == (judge, hash(judge), requests)
    assert (raised.code, str(raised), raised.transient) == ("server_error", str(error), True)


def test_importing_the_library_loads_no_http_client():
    check = "import sys, tracegrade_evals; print('aiohttp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"


def openai_reasoning(body):
    if "max_tokens" in body:
        return failure(400, "Unsupported parameter. Use 'max_completion_tokens' instead.", param="max_tokens")
    return "temperature" in body and failure(400, "Unsupported value", param="temperature")


def anthropic(body):
    if "temperature" in body:
        return failure(400, "`temperature` is deprecated for this model.")
    return "response_format" in body and failure(400, "response_format: not permitted")


def gemma_on_gemini(body):
    if body["messages"][0]["role"] == "system":
        return Response(400, [{"error": {"code": 400, "message": "Developer instruction is not enabled"}}])
    return "response_format" in body and Response(400, [{"error": {"message": "JSON mode is not enabled"}}])


def json_object_only(body):
    detail = [{"loc": ["body", "response_format", "type"], "msg": "unexpected", "input": body}]
    return body["response_format"]["type"] != "json_object" and Response(422, {"detail": detail})


def schema_crashes(body):
    return "json_schema" in body["response_format"] and failure(500, "JSON schema conversion failed")


@pytest.mark.parametrize(
    ("objection", "kept"),
    [
        (openai_reasoning, {"max_completion_tokens", "response_format"}),
        (anthropic, {"max_tokens"}),
        (gemma_on_gemini, {"max_tokens", "temperature"}),
        (json_object_only, {"max_tokens", "temperature", "response_format"}),
        (schema_crashes, {"max_tokens", "temperature", "response_format"}),
    ],
)
def test_what_an_endpoint_objects_to_is_changed_and_remembered(objection, kept):
    with ScriptedJudge(lambda request: objection(request.body) or "yes") as server:
        assert server.judge(retries=0).ask(QUESTION, SCHEMA).text == "yes"
        server.requests.clear()
        server.judge().ask(QUESTION, SCHEMA)
        [request] = server.requests
        server.judge(model="another").ask(QUESTION, SCHEMA)
    assert request.body.keys() - {"model", "messages"} == kept
    assert request.prompt.replace("\n\n", "\n") == "Answer in JSON.\nIs the parcel late?"
    assert len(server.requests) > 2


def test_threads_learn_together():
    with ScriptedJudge(lambda request: openai_reasoning(request.body) or "yes") as server:
        assert together(8, lambda _: server.judge().ask(QUESTION, SCHEMA).text) == ["yes"] * 8


def test_a_change_that_did_not_help_is_forgotten():
    with ScriptedJudge([failure(400, "temperature max_tokens response_format system role")]) as server:
        assert error_of(server.judge()).code == "rejected"
        assert len(server.requests) == 7
        server.script = ["yes"]
        server.judge().ask(QUESTION, SCHEMA)
    assert server.requests[-1].body == server.requests[0].body


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (failure(401, f"Incorrect API key provided: {KEY}"), "unauthorized"),
        (Response(400, [{"error": {"message": "API key not valid."}}]), "unauthorized"),
        (Response(404, "404 page not found"), "rejected"),
        (failure(400, "cannot read 'Is the parcel late?'"), "rejected"),
        (failure(400, code="context_length_exceeded"), "too_long"),
        (failure(400, "prompt is too long: 210000 tokens > 200000 maximum"), "too_long"),
        (failure(400, type="exceed_context_size_error"), "too_long"),
        (failure(500, "the request exceeds the available context size"), "too_long"),
        (Response(413, "<html>"), "too_long"),
        (failure(400, code="content_filter"), "refused"),
        (completion(None, refusal="I cannot say whether the parcel is late"), "refused"),
        (completion("", finish_reason="content_filter"), "refused"),
        (completion('{"late": true}', finish_reason="length"), "truncated"),
        (completion(" "), "empty"),
        (completion(None, reasoning='{"late": true}'), "empty"),
        (completion('<think>perhaps {"late": true}'), "empty"),
        (Response(200, "<html>Sign in</html>"), "unparsable"),
        (Response(200, {"choices": []}), "unparsable"),
        (Response(200, b"[" * 100_000), "unparsable"),
        (completion("x" * (5 << 20)), "unparsable"),
    ],
)
def test_a_permanent_failure_is_not_retried_and_pauses_nothing(response, code):
    with ScriptedJudge([response]) as server, metering() as requests:
        judge = server.judge(api_key_env="JUDGE_KEY")
        error = error_of(judge)
    assert (error.code, error.transient, judge.paused_for) == (code, False, 0)
    assert [request.outcome for request in requests] == [code]
    shown = "".join(traceback.format_exception(error))
    assert KEY not in shown
    assert "parcel" not in shown


def test_a_redirect_is_not_followed():
    with ScriptedJudge(["yes"]) as other, ScriptedJudge([Response(307, "", {"Location": other.base_url})]) as server:
        assert "redirect" in str(error_of(server.judge(api_key_env="JUDGE_KEY")))
    assert other.requests == []


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ('<think>maybe {"late": false}</think>\n{"late": true}', '{"late": true}'),
        ('maybe {"late": false}\n</think>\n\n{"late": true}', '{"late": true}'),
        ('{"quote": "<think>a</think> {}", "late": true}', '{"quote": "<think>a</think> {}", "late": true}'),
        ([{"type": "thinking", "text": "no"}, {"type": "text", "text": "yes"}], "yes"),
    ],
)
def test_thinking_is_left_out(content, text):
    with ScriptedJudge([completion(content)]) as server:
        assert server.judge().ask(QUESTION).text == text


@pytest.mark.parametrize(
    ("words", "tokens_read", "cut"),
    [
        (4500, 4096, True),
        (4500, 2050, True),
        (9000, 3000, True),
        (4500, 4600, False),
        (4500, 1, False),
    ],
)
def test_a_silently_truncated_prompt_is_noticed(words, tokens_read, cut):
    with ScriptedJudge([completion("yes", usage=(tokens_read, 1))]) as server:
        if cut:
            assert error_of(server.judge(), user("parcel " * words)).code == "too_long"
        else:
            assert server.judge().ask(user("parcel " * words)).text == "yes"


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (failure(429), "rate_limited"),
        (failure(429, headers={"Retry-After": "nan"}), "rate_limited"),
        (failure(402), "rate_limited"),
        (failure(529), "server_error"),
        (Response(502, "<html>"), "server_error"),
        (failure(200, code=429), "rate_limited"),
        (Response(200, "{", {"Content-Length": 99}), "unreachable"),
    ],
)
def test_a_transient_failure_is_retried(response, code):
    with ScriptedJudge([response, response, "yes"]) as server, metering() as requests:
        assert server.judge().ask(QUESTION).text == "yes"
    assert [request.outcome for request in requests] == [code, code, "ok"]


def gemini_limit(delay):
    return Response(429, [{"error": {"code": 429, "details": [{"violations": []}, {"retryDelay": delay}]}}])


@pytest.mark.parametrize(
    "response",
    [
        failure(503, headers={"Retry-After": "0.1"}),
        failure(429, headers={"retry-after-ms": "100", "Retry-After": "60"}),
        gemini_limit("0.1s"),
    ],
)
def test_a_short_delay_is_waited_out(response):
    with ScriptedJudge([response, "yes"]) as server:
        assert server.judge().ask(QUESTION).text == "yes"
    assert server.requests[1].at - server.requests[0].at >= 0.1


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (lambda: failure(429, headers={"Retry-After": "120"}), 120),
        (lambda: failure(429, headers={"Retry-After": formatdate(time.time() + 120, usegmt=True)}), 120),
        (lambda: gemini_limit("45.8s"), 45.8),
        (lambda: failure(429, headers={"Retry-After": "1e99"}), 3600),
    ],
)
def test_a_long_delay_pauses_every_judge_of_that_model(limit, seconds):
    with ScriptedJudge([limit(), "yes"]) as server:
        errors = [error_of(server.judge()), error_of(server.judge(retries=5))]
        assert len(server.requests) == 1
        assert server.judge(model="another").ask(QUESTION).text == "yes"
    assert [(error.code, error.transient) for error in errors] == [("rate_limited", True)] * 2
    assert seconds - 20 < server.judge().paused_for <= seconds


def test_pauses_grow_while_the_endpoint_is_down_and_start_over_once_it_is_back(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(endpoint, "time", clock := Clock())
    with ScriptedJudge([failure(503)]) as server:
        judge, pauses = server.judge(), []
        for _ in range(8):
            together(4, lambda _: error_of(judge))
            pauses.append(judge.paused_for)
            clock.now += judge.paused_for
            assert len(pauses) == 1 or len(server.requests) == 1
            server.requests.clear()
        assert pauses == [5, 10, 20, 40, 80, 160, 300, 300]
        server.script = ["yes", failure(503)]
        assert judge.ask(QUESTION).text == "yes"
        error_of(judge)
    assert (judge.paused_for, len(server.requests)) == (5, 4)


def test_a_refused_key_holds_back_new_work_but_not_requests():
    with ScriptedJudge([failure(401), "yes"]) as server:
        judge, without_key = server.judge(), server.judge(model="another", api_key_env="UNSET_JUDGE_KEY")
        assert (judge.available, without_key.available) == (True, True)
        assert (error_of(judge).code, error_of(without_key).code) == ("unauthorized", "unauthorized")
        assert (judge.available, without_key.available) == (False, False)
        assert judge.ask(QUESTION).text == "yes"


def test_a_command_waits_for_a_rate_limit_to_lift():
    limit = failure(429, headers={"Retry-After": "0.2"})
    with ScriptedJudge([limit, limit, "yes"]) as server, waiting_for_rate_limits():
        assert server.judge(retries=0).ask(QUESTION).text == "yes"
    assert len(server.requests) == 3


@pytest.mark.parametrize("response", [failure(429, headers={"Retry-After": "600"}), failure(503)])
def test_a_command_waits_neither_for_a_long_rate_limit_nor_for_an_outage(response):
    with ScriptedJudge([response, "yes"]) as server, waiting_for_rate_limits():
        assert error_of(server.judge(retries=0)).transient
    assert (len(server.requests), server.judge().available) == (1, False)


def test_a_closed_port_is_unreachable():
    with socket.socket() as closed, metering() as requests:
        closed.bind(("127.0.0.1", 0))
        judge = Judge(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1", model="closed")
        error = error_of(judge)
    assert (error.code, error.transient) == ("unreachable", True)
    assert "connection refused" in str(error)
    assert judge.paused_for > 0
    assert [request.input_tokens for request in requests] == [0, 0, 0]


@pytest.mark.parametrize("slowness", [{"delay": 600}, {"drip": 0.02}, {"drip": 0.02, "drip_head": True}])
def test_the_timeout_covers_the_whole_request_and_ends_it(slowness):
    response = Response(200, " " * 50_000, {"Padding": "x" * 50_000}, **slowness)
    with ScriptedJudge([response]) as server, metering() as requests:
        error = error_of(server.judge(timeout_seconds=0.2, retries=0))
        wait_for(lambda: server.hang_ups)
    assert (error.code, error.transient) == ("timeout", True)
    assert requests[0].input_tokens > 0


def test_concurrency_is_limited_across_judges():
    def once_three_are_in(_):
        wait_for(lambda: len(server.requests) >= 3)
        return completion("yes", delay=0.03)

    with ScriptedJudge(once_three_are_in) as server:
        together(9, lambda index: server.judge(max_concurrency=3, max_tokens=index + 1).ask(QUESTION))
    assert (server.max_at_once, len(server.requests)) == (3, 9)


def test_the_rate_is_limited_across_judges():
    started = time.monotonic()
    with ScriptedJudge(["yes"]) as server:
        together(5, lambda _: server.judge(requests_per_minute=1200).ask(QUESTION))
    arrivals = sorted(request.at - started for request in server.requests)
    assert [at >= 0.05 * position for position, at in enumerate(arrivals)] == [True] * 5


def test_tls_is_verified(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=judge -addext"
    names = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *options.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ScriptedJudge(["yes"], tls) as server:
        assert "certificate is not trusted" in str(error_of(server.judge(model="untrusted", retries=0)))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert server.judge().ask(QUESTION).text == "yes"


def test_the_environments_proxy_is_used_except_for_loopback(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ScriptedJudge(["proxied"]) as proxy, ScriptedJudge(["direct"]) as server:
        monkeypatch.setenv("HTTP_PROXY", f"http://me:hush@127.0.0.1:{proxy.port}")
        assert server.judge().ask(QUESTION).text == "direct"
        monkeypatch.setattr("tracegrade_evals.http._LOOPBACK", ())
        assert server.judge().ask(QUESTION).text == "proxied"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert server.judge().ask(QUESTION).text == "direct"
    assert proxy.requests[0].headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:hush').decode()}"


@pytest.mark.parametrize(
    ("response", "tokens"),
    [
        (completion("yes", usage=(30, 2)), (30, 2)),
        (completion("yes", usage=(30, 2, 532)), (30, 502)),
        (completion("yes!" * 5, reasoning="hmm " * 7), (100, 12)),
        (completion("yes", usage=(0, 0)), (100, 1)),
    ],
)
def test_tokens_are_metered_or_estimated(response, tokens):
    with ScriptedJudge([response]) as server, metering() as requests:
        server.judge().ask(user("late" * 100))
    assert [(request.input_tokens, request.output_tokens) for request in requests] == [tokens]


def test_a_useless_reply_is_paid_for():
    with (
        ScriptedJudge([completion("", finish_reason="length", usage=(30, 4096), delay=0.02)]) as server,
        metering() as paid,
    ):
        error_of(server.judge())
    assert (paid[0].output_tokens, paid[0].seconds >= 0.02) == (4096, True)


def test_each_thread_has_its_own_meter_and_meters_nest():
    def count(times):
        with metering() as outer:
            with metering() as inner:
                for _ in range(times):
                    server.judge().ask(QUESTION)
            server.judge().ask(QUESTION)
        return len(inner), len(outer)

    with ScriptedJudge(["yes"]) as server:
        assert together(3, count) == [(0, 1), (1, 2), (2, 3)]


def test_moderation():
    by_category = Response(body={"results": [{"categories": {"hate": False}, "category_scores": {"hate": 0.1}}]})
    with ScriptedJudge([failure(503), moderation(True, hate=0.9, illicit=None), by_category]) as server:
        assert server.judge().moderate("text") == Moderation(True, ("hate",))
        assert server.judge().moderate("text") == Moderation(False)
    assert server.requests[0].path.endswith("/v1/moderations")
    assert server.requests[0].body == {"model": "scripted", "input": "text"}


@pytest.mark.parametrize("response", ["safe", moderation(None), moderation(False, hate=float("nan"))])
def test_a_malformed_moderation_is_no_verdict(response):
    with ScriptedJudge([response]) as server, pytest.raises(JudgeError, match="not a moderation"):
        server.judge().moderate("text")


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "text", "retryDelay", "loc", "msg"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(ANYTHING, ANYTHING)
def test_any_response_gives_an_answer_or_a_judge_error(one, other):
    document = {
        "choices": [{"message": {"content": one, "reasoning": other}, "finish_reason": other}],
        "results": [{"flagged": one, "categories": other, "category_scores": {"hate": other}}],
        "usage": {"prompt_tokens": one, "completion_tokens": other},
        "error": {"code": one, "details": other, "param": other},
        "model": other,
    }
    for each in (document, one):
        assert min(tokens_used(each, "text")) >= 0
        assert read_failure(HttpResponse(200, {"retry-after": str(one)}, json.dumps(each).encode()), each).code
        for read, kind in ((read_moderation, Moderation), (lambda found: read_reply(found, "text", "m"), ChatReply)):
            try:
                answer = read(each)
            except JudgeError:
                continue
            assert isinstance(answer, kind)
