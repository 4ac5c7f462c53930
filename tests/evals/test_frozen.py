import inspect
import pickle
from dataclasses import FrozenInstanceError, fields, replace

import pytest

from tracegrade_evals.invocation import Invocation, ToolCall, Turn


@pytest.mark.parametrize("kind", [ToolCall, Turn, Invocation])
def test_quick_init_does_what_the_dataclass_does(kind):
    every = {each.name: object() for each in fields(kind)}
    assert list(inspect.signature(kind).parameters) == list(every)
    for given in (every, {"name": "search"} if kind is ToolCall else {}):
        expected = object.__new__(kind)
        kind.__init__.__wrapped__(expected, **given)
        made = kind(**given)
        assert vars(made) == vars(expected)
    assert pickle.loads(pickle.dumps(made)) == replace(made) == made
    with pytest.raises(FrozenInstanceError):
        made.id = "other"


def test_invocations_share_no_default_attributes():
    assert Invocation().attributes is not Invocation().attributes
