"""The groups of failures, against the turns that were stored."""

import time

import pytest

from tests.support.fleet import Sent, fill
from tracegrade.config.mutes import Mute
from tracegrade.durations import DAY, HOUR
from tracegrade.errors import InputError
from tracegrade.store import schema
from tracegrade.store.counting import count
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations, row_of
from tracegrade.store.record import Record
from tracegrade.store.search import scan
from tracegrade.workflows import failures
from tracegrade.workflows.failures import mute_for, top_failures
from tracegrade_evals import Evidence, Invocation, Outcome, Result, ToolCall

NOW = time.time()
TOOL = '<b>"&|~^%'
WORDS = ["rude", "slow", "vague", "curt", "long", "odd", "wrong", "dull"]


def failure(reason, evaluator="tool_errors", code="call_failed"):
    evidence = (Evidence("tool_call", index=0),) if evaluator == "tool_errors" else ()
    return Result(evaluator, Outcome.FAIL, 0, reason, code, evidence=evidence)


def store(database, results, user=None):
    rows = []
    for number, own in enumerate(results):
        key, calls = f"{number + 1:032x}{1:016x}", (ToolCall(TOOL, {}, None),)
        turn = Invocation(id=key, service="shop", session_id=f"s{number // 2}", user_id=user, tool_calls=calls)
        rows.append(row_of(Record(invocation=turn, results=tuple(own), received_at=NOW - 1000 + number)))
    with database.writing() as connection:
        Invocations(database).save(connection, rows)


def mixed(database):
    missing = [[failure(f"it failed: Order A-{n} not found")] for n in range(11)]
    longer = [[failure(f"it failed: Order A-{n} for guest not found")] for n in range(4)]
    both = [[failure("it failed: timed out"), failure("my son ana hated it", "thumbs", "rated_low")]]
    judged = [[failure(f"too {word}", "judge", None)] for word in [*WORDS, *["short"] * 5]]
    dismissed = [[failure("it failed: timed out").dismiss(**how)] for how in ({"marked_wrong": True}, {"mute": "0"})]
    store(database, [*missing, *longer, *both, *judged, *dismissed, *[[]] * 9])


def test_a_group_is_exactly_what_its_filter_and_its_mute_choose(database):
    mixed(database)
    report = top_failures(database, Filter())
    assert (report.failed, report.turns, report.complete) == (29, 40, True)
    assert [(each.summary, each.count) for each in report.failures] == [
        ("it failed: Order … not found", 11),
        ("judge: failed, with 8 other reasons", 8),
        ("too short", 5),
        ("it failed: Order … for guest not found", 4),
        ("thumbs: rated low, with 1 rare reason", 1),
        ("it failed: timed out", 1),
    ]
    records = list(scan(database, Filter()))
    for group in report.failures:
        own = {each.invocation.id: each.invocation.session_id for each in scan(database, Filter(failure=group.id))}
        assert (len(own), sum(group.trend), group.share) == (group.count, group.count, group.count / 40)
        assert (group.users, group.conversations) == (None, len(set(own.values())))
        assert len({own[each] for each in group.examples}) == len(group.examples) == min(5, group.conversations)
        mute = Mute(**mute_for(group, Filter()))
        muted = {r.invocation.id for r in records for e in r.results if e.failed and mute.matches(r.invocation, e)}
        assert muted == own.keys()
        [alone] = top_failures(database, Filter(failure=group.id)).failures
        assert (alone.id, alone.summary, alone.count) == (group.id, group.summary, group.count)
    assert report.failures[0].tool == TOOL
    [thumbs] = top_failures(database, Filter(evaluator="thumbs")).failures
    assert thumbs.share == 1 / 40


def test_one_user_id_for_all_traffic_does_not_make_every_reason_rare(database):
    store(database, [[failure(f"too {word}")] for word in WORDS * 2], user="system")
    assert [each.count for each in top_failures(database, Filter()).failures] == [2] * len(WORDS)


def test_with_too_many_failures_it_says_which_it_read(database, monkeypatch):
    store(database, [[failure("down")] * (n % 2) for n in range(40)])
    monkeypatch.setattr(failures, "MAX_TURNS", 5)
    report = top_failures(database, Filter())
    assert (report.complete, report.failed, report.turns) == (False, 5, 9)
    assert "only the latest 5 failed turns" in report.notes[0]
    assert count(database, Filter(failure=report.failures[0].id, since=report.since)).count == 5


def test_records_beyond_the_limit_in_bytes_are_not_loaded(database, monkeypatch):
    store(database, [[failure("down")]])
    monkeypatch.setattr(failures, "_MAX_RECORD_BYTES", 10)
    assert [each.summary for each in top_failures(database, Filter()).failures] == ["tool_errors: call failed"]


def test_turns_that_are_not_indexed_yet_are_named(database):
    store(database, [[failure("down")]])
    with database.writing() as connection:
        connection.execute(schema.invocations.update().values(failures=None, attributes=None))
    report = top_failures(database, Filter())
    assert (report.failures, report.complete) == ([], False)
    assert "lack 1 failed turn" in report.notes[0]


@pytest.mark.parametrize("given", [{"text": "a"}, {"partial": False}, {"min_seconds": 1}, {"outcome": "pass"}])
def test_a_filter_that_does_not_apply_is_refused_by_name(given):
    with pytest.raises(InputError, match=next(iter(given))):
        top_failures(None, Filter(**given))


def test_the_share_and_the_first_release_outlast_retention(database):
    turns = [
        Sent(f"{days} {n}", NOW - days * DAY - HOUR, version=f"v{9 - days}", user="u", fault=None if n else "invented")
        for days in (8, 4, 2, 0)
        for n in range(4)
    ]
    fill(database, turns)
    table = schema.invocations
    with database.writing() as connection:
        connection.execute(table.delete().where(table.c.received_at < NOW - 7 * DAY))
        connection.execute(table.delete().where(table.c.received_at < NOW - DAY, ~table.c.failed))
    for wanted, expected in ((Filter(), 3), (Filter(service="support", since="3d"), 2), (Filter(since="1d"), 1)):
        [group] = top_failures(database, wanted).failures
        assert (group.count, group.share, group.first_release, group.users) == (expected, 0.25, "v1", 1)
    report = top_failures(database, Filter(user_id="u"))
    assert (report.failures[0].share, report.turns) == (None, None)
    assert "passing turns have expired" in report.notes[0]
