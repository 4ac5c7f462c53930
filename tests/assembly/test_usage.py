"""Token counts in each dialect, and what they cost."""

import dataclasses
import random
from datetime import UTC, datetime

import genai_prices
import pytest
import yaml
from pydantic import ValidationError

from tests.support.pipeline import Pipeline
from tests.support.spans import EPOCH, agent, chat, says, span, tool, user
from tracegrade.assembly import rebuild
from tracegrade.assembly.dialects.tokens import Tokens
from tracegrade.assembly.price_table import listed_tariff, load_table, tariff_of
from tracegrade.assembly.prices import Prices
from tracegrade.config import Config
from tracegrade.store.record import Record
from tracegrade.workflows.doctor.prices import price_findings

MILLION = (1_000_000, 1_000_000)
OWN = {"big": {"input": 10, "output": 20, "cached_input": 1, "cache_write": 12}, "small": {"input": 1, "output": 2}}


def prices(own):
    return Prices(Config.model_validate({"prices": own}).prices)


def turn_of(*spans, own=OWN):
    [rebuilt] = rebuild(spans, prices=prices(own)).invocations
    return rebuilt.invocation


def call(number, model, tokens=MILLION, parent=1, more=None, **fields):
    attributes = {"gen_ai.request.model": model, **(more or {})}
    return chat(number, parent, [user("Hi")], says("Hello"), tokens=tokens, attributes=attributes, **fields)


def genai(sent, received, **more):
    counts = {f"gen_ai.usage.{name.replace('__', '.')}": count for name, count in more.items()}
    return call(1, "gemini-2.5-pro", (sent, received), None, counts)


def adk(metadata, **counts):
    attributes = {
        "gen_ai.system": "gcp.vertex.agent",
        "gen_ai.request.model": "gemini-2.5-pro",
        "gcp.vertex.agent.llm_request": {},
        "gcp.vertex.agent.llm_response": {"usage_metadata": metadata} if metadata else {},
        **{f"gen_ai.usage.{name.replace('__', '.')}": count for name, count in counts.items()},
    }
    return span(1, None, "call_llm", attributes=attributes, scope="gcp.vertex.agent")


def vercel(provider, metadata=None, **counts):
    attributes = {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.provider": provider,
        "ai.response.providerMetadata": metadata,
        **{f"ai.usage.{name.replace('__', '.')}": count for name, count in counts.items()},
    }
    return span(1, None, "ai.generateText.doGenerate", attributes=attributes, scope="ai")


def openinference(**counts):
    attributes = {f"llm.token_count.{name.replace('__', '.')}": count for name, count in counts.items()}
    return span(1, None, "llm", attributes={"openinference.span.kind": "LLM", **attributes})


GEMINI = {
    "prompt_token_count": 100,
    "candidates_token_count": 30,
    "cached_content_token_count": 40,
    "thoughts_token_count": 20,
    "total_token_count": 150,
}
WITH_THOUGHTS, WITH_CACHE = (100, 50, 40, None, 20), (100, 50, 30, 10, None)


@pytest.mark.parametrize(
    ("recorded", "expected"),
    [
        (genai(100, 50, cache_read__input_tokens=40, reasoning__output_tokens=20), WITH_THOUGHTS),
        (genai(100, 30, cache_read_input_tokens=40, reasoning_tokens=20, total_tokens=150), WITH_THOUGHTS),
        (genai(100, 50, details__cached_content_tokens=40, details__thoughts_tokens=20), WITH_THOUGHTS),
        (genai(100, 50, cache_read_input_tokens=30, cache_write_input_tokens=10, total_tokens=150), WITH_CACHE),
        (genai(60, 50, cache_read_input_tokens=30, cache_write_input_tokens=10, total_tokens=150), WITH_CACHE),
        (genai(4, 50, cache_read_input_tokens=90, cache_creation_input_tokens=6), (100, 50, 90, 6, None)),
        (genai(100, 50, cache_read__input_tokens=-1, reasoning_tokens="many"), (100, 50, None, None, None)),
        (adk(GEMINI), WITH_THOUGHTS),
        (adk(GEMINI, input_tokens=100, output_tokens=30), WITH_THOUGHTS),
        (adk(GEMINI, input_tokens=100, output_tokens=50), WITH_THOUGHTS),
        (adk(None, input_tokens=100, output_tokens=30, experimental__reasoning_tokens=20), (100, 50, None, None, 20)),
        (
            vercel(
                "google", inputTokens=100, outputTokens=30, cachedInputTokens=40, reasoningTokens=20, totalTokens=150
            ),
            WITH_THOUGHTS,
        ),
        (
            vercel(
                "anthropic.messages",
                {"anthropic": {"cacheCreationInputTokens": 10}},
                inputTokens=60,
                outputTokens=50,
                cachedInputTokens=30,
            ),
            WITH_CACHE,
        ),
        (
            vercel(
                "anthropic.messages",
                inputTokens=100,
                outputTokens=50,
                cachedInputTokens=30,
                inputTokenDetails__noCacheTokens=60,
                inputTokenDetails__cacheWriteTokens=10,
            ),
            WITH_CACHE,
        ),
        (
            openinference(prompt=100, completion=50, prompt_details__cache_read=30, prompt_details__cache_write=10),
            WITH_CACHE,
        ),
        (
            openinference(
                prompt=100, completion=50, total=150, prompt_details__cache_read=40, completion_details__reasoning=20
            ),
            WITH_THOUGHTS,
        ),
    ],
)
def test_cached_tokens_are_part_of_the_input_and_reasoning_of_the_output(recorded, expected):
    assert dataclasses.astuple(turn_of(recorded).usage)[1:6] == expected


def test_every_listed_model_costs_what_the_library_says():
    rng, compared = random.Random(1), 0
    for provider in load_table()[0]:
        for model in provider.models:
            tariff = tariff_of(model)
            for sent in (1000, 128_000, 200_000, 200_001, rng.randrange(1000, 2_000_000)):
                at = rng.randrange(1_700_000_000, 1_850_000_000)
                tokens = Tokens(sent, 700, rng.randrange(500), rng.randrange(500), rng.randrange(700))
                usage = genai_prices.Usage(
                    input_tokens=sent,
                    output_tokens=700,
                    cache_read_tokens=tokens.cache_read,
                    cache_write_tokens=tokens.cache_write,
                    output_reasoning_tokens=tokens.reasoning,
                )
                if rates := tariff(sent, at * 10**9):
                    theirs = model.calc_price(usage, provider, genai_request_timestamp=datetime.fromtimestamp(at, UTC))
                    assert rates.cost(tokens) == pytest.approx(float(theirs.total_price)), (provider.id, model.id)
                    compared += 1
    assert compared > 5000


@pytest.mark.parametrize(
    ("name", "provider", "listed_as"),
    [
        ("GPT-4o-mini-2024-07-18", None, ("gpt-4o-mini", "openai")),
        ("gpt-4o-2099-01-01", "openai.chat", ("gpt-4o", "openai")),
        ("openai/gpt-4o", "gcp.vertex.agent", ("gpt-4o", "openai")),
        ("azure/gpt-4.1", None, ("gpt-4.1", "azure")),
        ("gpt-4.1", "azure.ai.openai", ("gpt-4.1", "azure")),
        ("models/gemini-2.5-flash", None, ("gemini-2.5-flash", "google")),
        ("claude-sonnet-4-5@20250929", "vertex_ai", ("claude-sonnet-4-5", "google")),
        ("claude-haiku-4-5", "openai", ("claude-haiku-4-5", "anthropic")),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", None, ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws")),
        ("groq/llama-3.3-70b-versatile", None, ("llama-3.3-70b-versatile", "groq")),
        ("my-deployment", "azure.ai.openai", None),
        ("ollama_chat/deepseek-r1", None, None),
        ("deepseek-chat", "vllm", None),
        ("/", "", None),
    ],
)
def test_a_model_is_found_under_its_seller(name, provider, listed_as):
    tariff = listed_tariff(name, provider)
    if listed_as is None:
        assert tariff is None
    else:
        usage, at = genai_prices.Usage(input_tokens=900, output_tokens=70), datetime.fromtimestamp(EPOCH // 10**9, UTC)
        theirs = genai_prices.calc_price(usage, listed_as[0], provider_id=listed_as[1], genai_request_timestamp=at)
        assert tariff(900, EPOCH).cost(Tokens(900, 70)) == pytest.approx(float(theirs.total_price))


def test_a_model_that_is_not_sold_by_the_token_has_no_cost():
    assert turn_of(agent(1), call(2, "whisper-1")).usage.cost_usd is None


def test_each_call_is_priced_by_its_own_model_a_sub_agents_too():
    cached = {"gen_ai.usage.cache_read.input_tokens": 500_000, "gen_ai.usage.cache_creation.input_tokens": 250_000}
    inner = [tool(3, 1, "ask", until=6), agent(4, 3, "inner", until=5.9), call(5, "Acme/small-2026-01-31", parent=4)]
    usage = turn_of(agent(1), call(2, "big", more=cached), *inner).usage
    assert [used.cost_usd for used in usage.models] == [2.5 + 0.5 + 3 + 20, 3]
    assert usage.cost_usd == 29


def test_a_call_with_two_records_is_priced_once_by_the_model_that_answered():
    answered = {"gen_ai.response.model": "big", "gen_ai.usage.cache_read.input_tokens": 1_000_000}
    inner = call(3, "deployment", parent=2, more=answered, scope="sdk", at=2.1, until=2.4)
    usage = turn_of(agent(1), call(2, "deployment", scope="framework"), inner).usage
    assert (usage.model_calls, usage.cost_usd) == (1, 21)


def test_own_prices_win_and_may_name_a_deployment_but_the_table_prices_only_what_answered():
    spans = agent(1), call(2, "small", more={"gen_ai.response.model": "gpt-4o"})
    assert turn_of(*spans).usage.cost_usd == 3 != turn_of(*spans, own={}).usage.cost_usd
    assert turn_of(agent(1), call(2, "gpt-4o", more={"gen_ai.response.model": "tuned"})).usage.cost_usd is None


@pytest.mark.parametrize(
    ("calls", "cost"),
    [
        ([call(2, "small"), call(3, "mystery")], None),
        ([call(2, "small"), call(3, "small", (None, None))], None),
        ([call(2, "small", (0, 0))], None),
        ([call(2, "small", (5, None))], None),
        ([call(2, "mystery", (None, None), failed=True), call(3, "small")], 3),
        ([call(2, "small", (1_000_000, None), failed=True), call(3, "small")], 4),
        ([call(2, "small", (None, None), failed=True)], 0),
        ([call(2, "mystery", (None, None), failed=True)], None),
    ],
)
def test_what_is_not_known_is_never_free(calls, cost):
    assert turn_of(agent(1), *calls).usage.cost_usd == cost


@pytest.mark.parametrize(
    "price",
    [{"input": 1}, {"input": -1, "output": 1}, {"input": True, "output": 1}, {"input": 1, "output": 1, "cached": 1}, 3],
)
def test_a_bad_price_is_refused(price):
    with pytest.raises(ValidationError, match=r"prices\.m"):
        prices({"m": price})


def test_late_data_under_new_prices_changes_nothing(database):
    spans, pipeline = [agent(1), call(2, "small")], Pipeline(database, prices=OWN)
    pipeline.send(spans)
    [before] = pipeline.wait()
    pipeline.config = Config.model_validate({"prices": {"small": OWN["big"]}})
    pipeline.processor = pipeline.new_processor()
    pipeline.send(spans)
    [after] = pipeline.wait()
    assert (after.invocation.usage.cost_usd, after.prices) == (3, before.prices)
    assert sum(each.cost for tally in pipeline.tallies for each in tally.models.values()) == 3
    assert (len(pipeline.records(min_cost=3)), len(pipeline.records(min_cost=3.01))) == (1, 0)
    assert prices({"small": OWN["big"]}).applied_to(after.invocation.usage).cost_usd == 30


def test_doctor_gives_the_block_that_prices_the_model_and_then_says_no_more():
    spans = agent(1), call(2, 'a: "b" #{c}')
    unpriced = Record(invocation=turn_of(*spans))
    [finding] = price_findings([unpriced])
    assert 'no price is known for a: "b" #{c}' in finding.summary
    own = yaml.safe_load(finding.fix.partition("the line ")[2].replace("USD", "1"))["prices"]
    priced = Record(invocation=turn_of(*spans, own=own))
    assert priced.invocation.usage.cost_usd == 2
    assert not list(price_findings([priced, unpriced]))
