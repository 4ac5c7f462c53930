import json
import random

from tracegrade.assembly.dialects.messages import read_standard_transcript, read_transcript

VALUES = [None, "", "hello", "Done.", "[REDACTED]", "x" * 600, 7, {"a": [1]}, [{"type": "text", "text": "hi"}]]
FIELDS = {
    "text": ["content"],
    "tool_call": ["name", "id", "arguments"],
    "tool_call_response": ["name", "id", "response"],
}


def fields(rng, names):
    chosen = [name for name in names if rng.random() < 0.9] + ["result", "args", "call_id"] * (rng.random() < 0.05)
    return {name: rng.choice(VALUES if rng.random() < 0.2 else VALUES[1:6]) for name in chosen}


def message(rng):
    parts = [{"type": kind, **fields(rng, FIELDS[kind])} for kind in rng.choices(list(FIELDS), k=rng.randrange(4))]
    role = rng.choice(["user", "assistant", "tool", "Model", "other"])
    return {"role": role, "parts": parts, **fields(rng, ["finish_reason", "name"])}


def test_the_typed_reader_agrees_with_the_general_one():
    rng = random.Random(1)
    for _ in range(2000):
        text = json.dumps([message(rng) for _ in range(rng.randrange(3))])
        text = text[: rng.randrange(len(text))] if rng.random() < 0.1 else text
        assert read_standard_transcript(text, "user") == read_transcript(text, "user"), text
