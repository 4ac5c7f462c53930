import pytest

from tests.support.spans import RESOURCE, agent, chat, says, tool, user
from tracegrade.assembly import rebuild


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
