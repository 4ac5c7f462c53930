"""Each folder `recorded/EMITTER/CASE` holds request bodies, and in expected.json what `score` must read from them.

A null text or session id must be null; any other null is not compared. Further keys are compared as they are.
"""

import json
from pathlib import Path

import pytest

from tracegrade.cli import main

FOLDERS = sorted(path.parent for path in Path(__file__).with_name("recorded").glob("*/*/expected.json"))


def assert_call(want, got):
    assert got["delegation"] == want.get("delegation", False)
    for key, value in want.items():
        if key == "result_contains":
            assert (value or "") in json.dumps(got["result"], ensure_ascii=False)
        elif value is not None:
            assert (bool(got[key]) if key == "error" else got[key]) == value, key


def assert_invocation(want, got):
    for key, value in want.items():
        if key in ("user_text", "final_response", "session_id"):
            assert (got[key] and got[key].strip()) == value, key
        elif key == "tool_calls":
            assert [call["name"] for call in got[key]] == [call["name"] for call in value]
            for pair in zip(value, got[key], strict=True):
                assert_call(*pair)
        elif key in ("usage", "attributes"):
            stated = {name: each for name, each in value.items() if each is not None}
            assert {name: got[key].get(name) for name in stated} == stated
        elif value is not None:
            assert got[key] == value, key


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_recorded_case_is_read_as_it_happened(folder, capsys):
    expected = json.loads((folder / "expected.json").read_text())
    assert not main(["score", "--json", *map(str, sorted(folder.glob("[0-9]*")))], standalone_mode=False)
    read = sorted(map(json.loads, capsys.readouterr().out.splitlines()), key=lambda each: each["started_at"])
    assert len(read) == len(expected["invocations"])
    for want, got in zip(expected["invocations"], read, strict=True):
        assert got["trace_id"] in expected.get("trace_ids", [got["trace_id"]])
        assert_invocation(want, got)
        failed = {result["evaluator"] for result in got["results"] if result["outcome"] == "fail"}
        assert failed.isdisjoint(expected.get("must_not_fail", ()))
