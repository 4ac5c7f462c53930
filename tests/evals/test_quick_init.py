import dataclasses
import inspect
import pickle
from dataclasses import KW_ONLY, FrozenInstanceError, dataclass, field

import pytest

from tracegrade_evals import Invocation, ToolCall
from tracegrade_evals._quick_init import quick_init


def parcel_class():
    @dataclass(frozen=True)
    class Parcel:
        name: str
        weight: int = 1
        stops: list = field(default_factory=list)
        _: KW_ONLY
        fragile: bool = False
        labels: dict = field(default_factory=dict)

    return Parcel


PLAIN, QUICK = parcel_class(), quick_init(parcel_class())


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [(["a"], {}), (["a", 2, ["b"]], {"fragile": True}), ([], {"name": "a", "stops": None, "labels": {"to": "c"}})],
)
def test_it_makes_what_the_dataclass_would(args, kwargs):
    assert list(vars(QUICK(*args, **kwargs)).items()) == list(vars(PLAIN(*args, **kwargs)).items())


@pytest.mark.parametrize(("args", "kwargs"), [([], {}), (["a", 2, [], True], {}), (["a"], {"colour": "red"})])
def test_it_refuses_what_the_dataclass_would_in_the_same_words(args, kwargs):
    with pytest.raises(TypeError) as plain:
        PLAIN(*args, **kwargs)
    with pytest.raises(TypeError) as quick:
        QUICK(*args, **kwargs)
    assert str(quick.value) == str(plain.value)


def test_the_signature_stays_and_no_default_is_shared():
    assert inspect.signature(QUICK) == inspect.signature(PLAIN)
    first, second = QUICK("a"), QUICK("a")
    assert first.stops is not second.stops
    assert first.labels is not second.labels


def test_an_invocation_is_still_an_ordinary_frozen_dataclass():
    invocation = Invocation(user_text="hello", tool_calls=(ToolCall("search", step=0),))
    with pytest.raises(FrozenInstanceError):
        invocation.user_text = "changed"
    assert pickle.loads(pickle.dumps(invocation)) == invocation
    assert dataclasses.replace(invocation, agent="shop").tool_calls == invocation.tool_calls

    @dataclass(frozen=True, kw_only=True)
    class Tagged(Invocation):
        tag: str = ""

    tagged = Tagged(tag="mine", user_text="hello")
    assert (tagged.tag, tagged.user_text, tagged.attributes) == ("mine", "hello", {})
