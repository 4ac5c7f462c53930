import pytest

from tests.support import otlp
from tests.support.pipeline import Pipeline
from tests.support.spans import RESOURCE, agent, chat, says, tool, user
from tests.support.turns import turn
from tracegrade.assembly import rebuild
from tracegrade.config import Config
from tracegrade.ingest.otlp.chunks import Signal, split_request
from tracegrade.ingest.sanitizer import Sanitizer


def user_of(root=None, model=None, in_tool=None, resource=None):
    spans = [
        agent(1, attributes=root, resource={**RESOURCE, **(resource or {})}),
        tool(2, 1, "lookup", attributes=in_tool),
        chat(3, 1, [user("Hello")], says("Hello."), attributes=model),
    ]
    [rebuilt] = rebuild(spans, []).invocations
    return rebuilt.invocation.user_id


@pytest.mark.parametrize("place", ["root", "model", "in_tool", "resource"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"user.id": "7"},
        {"enduser.id": 7},
        {"traceloop.association.properties.user_id": "7"},
        {"ai.telemetry.metadata.userId": "7"},
        {"metadata": '{"user_id": 7}'},
    ],
)
def test_the_user_is_read_wherever_it_is_recorded(place, attributes):
    assert user_of(**{place: attributes}) == "7"


def test_the_turns_own_user_is_preferred():
    other = {"user.id": "other"}
    assert user_of(model={"enduser.id": "own"}, in_tool=other, resource=other) == "own"
    assert user_of(root={"user.id": ""}) is None


def test_a_masked_id_is_hidden_and_still_tells_users_apart(database):
    pipeline, sanitizer = Pipeline(database, default_evaluators=False), Sanitizer(Config(mask=["email"]), b"k" * 16)
    for number, name in enumerate("aab"):
        body = otlp.traces(turn(number, later=number, user_id=f"{name}@mail.net"))
        export = split_request(body, Signal.TRACES)
        pipeline.inbox.add(sanitizer.prepare(export.chunks, pipeline.now, export))
    first, same, other = (record.invocation.user_id for record in pipeline.wait())
    assert first == same != other
    assert "mail.net" not in first
