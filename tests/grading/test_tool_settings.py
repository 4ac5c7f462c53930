import json

import pytest

from tracegrade.assembly.dialects.declarations import read_toolset
from tracegrade.errors import InputError
from tracegrade.grading.grader import Grader
from tracegrade.grading.plan import load_config
from tracegrade_evals import Invocation, ToolCall

OWN = """
from tracegrade_evals import succeeded

def all_worked(invocation):
    return all(succeeded(invocation, call) for call in invocation.tool_calls)
"""
PAID = Invocation(final_response="I have paid it.", tool_calls=(ToolCall("pay_bill", {}, {"stage": "held"}),))


def grade(folder, tools):
    (folder / "own.py").write_text(OWN)
    (folder / "config.yaml").write_text(f"evaluators:\n  own: {{type: 'own.py:all_worked'}}\ntools: {tools}\n")
    with Grader(load_config(folder / "config.yaml")).running() as grader:
        results = {result.evaluator: result for result in grader.grade(PAID).results}
    return results["false_success"], results["own"]


def test_the_settings_reach_built_in_and_users_evaluators_and_change_their_versions(tmp_path):
    plain, stated = grade(tmp_path, ""), grade(tmp_path, "{pay_*: {succeeded_when: {stage: settled}}}")
    for before, after in zip(plain, stated, strict=True):
        assert (before.passed, after.failed) == (True, True)
        assert before.version != after.version


def test_a_mistake_in_the_settings_names_its_key(tmp_path):
    with pytest.raises(InputError, match=r"tools\.pay\.succeeds_when: unknown key; did you mean succeeded_when\?"):
        grade(tmp_path, "{pay: {succeeds_when: {stage: settled}}}")


@pytest.mark.parametrize(
    ("declared", "read_only"),
    [
        ({"name": "a", "annotations": {"readOnlyHint": True, "destructiveHint": True}}, True),
        ({"type": "function", "function": {"name": "a", "annotations": {"destructiveHint": True}}}, False),
        ({"name": "a", "metadata": {"annotations": {"read_only_hint": False}}}, False),
        ({"name": "a", "metadata": {"readOnlyHint": True}}, True),
        ({"name": "a", "annotations": {"readOnlyHint": None, "destructiveHint": False}}, None),
    ],
)
def test_declared_hints_are_read(declared, read_only):
    assert read_toolset(json.dumps([declared])).tools[0].read_only is read_only
