"""Which reasons belong together, and what is left of them."""

import random

import pytest

from tracegrade.failures.marks import chooses, failure_mark, kind_id, others_id, read_mark
from tracegrade.failures.reasons import without_values

FAILED = "nothing recovered after find failed: "
KIND = ("tool_errors", "call_failed", "find")
MESSAGES = {
    "Order … not found": [
        "Order A-123 not found",
        "Order #W77 not found. (and 2 more)",
        "Order 'lamp shade' not found",
        '"Order ZFAQXY not found"',
        '{"error": "Order B-77 not found", "request": "r-1"}',
        "{'ok': False, 'error': {'message': 'Order 9 not found'}}",
        r'{"detail": "Order \"the red one\" not found", "trace": "aaaa…',
        "content=[TextContent(type='text', text='Order 5 not found')]",
    ],
    "timed out": ["timed out", '{"error": "timed out"}'],
    "HTTP 404 from …": ["HTTP 404 from https://a.test/x?y=1", "HTTP 404 from shop.test"],
    "HTTP 503 from …": ["HTTP 503 from /srv/ana/file"],
    "… has no account": ["Ana Muños has no account", "ana@a.test has no account", "[email] has no account"],
    "paid … on …": ["paid $1,200.50 on 3 May 2026 at 10:30", "paid 40 EUR on Monday"],
    "KeyError: …": [r'{"error": "Traceback (most recent call last):\n File \"a.py\"\nKeyError: 7"}'],
    "RATE_LIMITED: Too Many Requests": ['{"code": "RATE_LIMITED", "message": "Too Many Requests"}'],
    "订单…不存在": ["订单A-123不存在", "订单77不存在"],
}
REASONS = {
    "… appears in no tool result": ["Muños appears in no tool result", "ten and 2:00 PM appear in no tool result"],
    "the answer declines: …": ['the answer declines: "No."', 'the answer declines: "I said "no" to ana, twice"'],
    "the answer says …, but find failed: down": ['the answer says "It failed: ana paid", but find failed: down'],
    "find(…) was called … times": ['find({"q": "a (b) c"}) was called 3 times', "find(id=7) was called 4 times"],
    "find was given invalid arguments: query is a required property": [
        "find was given invalid arguments: 'query' is a required property"
    ],
} | {FAILED + summary: [FAILED + each for each in own] for summary, own in MESSAGES.items()}


@pytest.mark.parametrize("summary", REASONS)
def test_values_are_taken_out(summary):
    assert {without_values(reason, "find") for reason in REASONS[summary]} == {summary}


def test_each_cause_has_a_mark_of_its_own():
    assert len({failure_mark(KIND, each) for own in REASONS.values() for each in own}) == len(REASONS)
    assert failure_mark(KIND, "1 item left") == failure_mark(KIND, "2 Items left")


def test_where_a_long_message_was_cut_does_not_matter():
    message = (
        "order {} cannot be changed because it has left the depot and the carrier has not yet said where it is now"
    )
    assert len({without_values(FAILED + message.format("7" * n)[:99] + "…") for n in range(1, 25)}) == 1


def test_a_tool_keeps_its_name():
    assert without_values("GetV2(id=1) is wrong", "GetV2") == "GetV2(…) is wrong"


def test_any_text_gives_a_short_mark_that_only_its_own_ids_choose():
    rng = random.Random(1)
    parts = [*"\"'`{}()[]\\|~^:…\0\ud800“ \n", " failed: ", "error", "text=", "a", "4711", "Ana", "not."]
    for _ in range(500):
        reason, code, tool = ("".join(rng.choices(parts, k=rng.choice([1, 9, 900]))) for _ in range(3))
        mark = failure_mark(("judge", code, tool), reason)
        kind, digest = read_mark(mark[:-1])
        assert "4711" not in without_values(reason)
        assert len(mark.encode()) < 700
        assert chooses(kind_id(kind), mark)
        assert chooses(f"{kind_id(kind)}~{digest}", mark)
        assert chooses(others_id(kind, ["other"]), mark)
        assert not chooses(others_id(kind, ["other", digest]), mark)
        assert not chooses(f"{kind_id(kind)}~{digest[:-1]}", mark)
