"""Two instrumentations on one client, and model calls under other operation names."""

import pytest
from msgspec.structs import replace

from tests.support.pipeline import IDLE, Pipeline
from tests.support.spans import agent, chat, says, user
from tracegrade.assembly import rebuild
from tracegrade.store.deletion import erase_traces
from tracegrade.store.responses import Responses
from tracegrade.store.schema import service_key
from tracegrade.workflows.doctor.fixes import fixes_for
from tracegrade_evals import Usage


def call(number, parent, scope, response="r1", **fields):
    fields = {"at": 2.1, "until": 2.9} | fields
    attributes = {"gen_ai.response.id": response}
    return chat(
        number, parent, [user("Hi")], says("Hello."), tokens=(9, 2), attributes=attributes, scope=scope, **fields
    )


ROOT, OWN = agent(1), call(2, 1, "framework", at=2, until=3)
COPY = replace(call(3, None, "sdk"), trace_id="cd" * 16)


@pytest.mark.parametrize("parent", [1, 2])
@pytest.mark.parametrize("response", ["r1", None])
def test_a_call_recorded_twice_counts_once(parent, response):
    [one] = rebuild([ROOT, OWN, call(3, parent, "sdk", response)]).invocations
    assert one.invocation.usage == Usage(1, 9, 2)


def test_calls_with_different_responses_stay_apart():
    [one] = rebuild([ROOT, OWN, call(3, 1, "sdk", "r2")]).invocations
    assert one.invocation.usage == Usage(2, 18, 4)


@pytest.mark.parametrize(
    ("requests", "counted"),
    [
        ([[COPY, OWN, ROOT]], 1),
        ([[OWN, ROOT], [COPY]], 1),
        ([[COPY, OWN], [], [ROOT]], 1),
        ([[COPY], [OWN, ROOT]], 2),
    ],
    ids=["together", "copy last", "long turn", "turn after the grace period"],
)
def test_a_copy_in_its_own_trace_is_no_invocation(database, requests, counted):
    pipeline = Pipeline(database)
    for spans in requests:
        for span in spans:
            pipeline.send([span])
        pipeline.wait()
    assert [record.invocation.trace_id for record in pipeline.wait(IDLE)] == [ROOT.trace_id]
    assert pipeline.counted_invocations() == counted


def test_of_two_lone_calls_one_is_kept_though_it_first_came_without_its_root(database):
    pipeline = Pipeline(database)
    pipeline.send([call(4, 2, "gateway", at=2.05, until=2.95)])
    pipeline.wait(IDLE)
    pipeline.send([call(2, None, "framework", at=2, until=3)])
    pipeline.wait()
    pipeline.send([replace(call(3, None, "sdk", at=1, until=4), trace_id="cd" * 16)])
    assert [record.invocation.trace_id for record in pipeline.wait()] == ["cd" * 16]


def test_a_call_is_forgotten_when_its_trace_is_erased_or_its_time_is_up(database):
    pipeline, store = Pipeline(database), Responses(database)
    pipeline.send([OWN, ROOT, replace(OWN, trace_id="ef" * 16), replace(ROOT, trace_id="ef" * 16)])
    service = service_key(pipeline.wait()[0].invocation.service)

    def holders():
        return {each.trace_id.hex() for each in store.others_like(service, rebuild([COPY]).responses)}

    assert holders() == {ROOT.trace_id, "ef" * 16}
    with database.writing() as connection:
        erase_traces(connection, [bytes.fromhex(ROOT.trace_id)], [])
    store.expire(pipeline.now + pipeline.config.traces.late_seconds - 1)
    assert holders() == {"ef" * 16}
    store.expire(pipeline.now + pipeline.config.traces.late_seconds)
    assert holders() == set()


def test_a_plain_call_beside_a_turn_is_graded(database):
    pipeline = Pipeline(database)
    pipeline.send([OWN])
    pipeline.send([replace(call(3, None, "sdk", "r2"), trace_id="cd" * 16)])
    pipeline.wait()
    pipeline.send([ROOT])
    assert len(pipeline.wait()) == 2


@pytest.mark.parametrize(
    ("operation", "invocations"),
    [("acompletion", 1), ("chat.completions", 1), ("call_llm", 1), ("aembedding", 0), ("rerank", 0)],
)
def test_a_model_call_is_known_by_what_it_carries(operation, invocations):
    span = chat(1, None, [user("Hi")], says("Hello."), attributes={"gen_ai.operation.name": operation})
    assert len(rebuild([span]).invocations) == invocations


def test_doctor_gives_the_frameworks_settings_and_not_the_sdks():
    scopes = ["openinference.instrumentation.openai", "opentelemetry.instrumentation.langchain"]
    assert "TRACELOOP" in fixes_for(["langgraph"], scopes).content
    assert "conversation_id" in fixes_for(["openai", "pydantic-ai"], scopes[:1]).session
    assert "using_session" in fixes_for(["openai"], scopes[:1]).session
