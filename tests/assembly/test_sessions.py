"""Earlier turns come from resent history and from the store."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pipeline import IDLE, Pipeline, result_of
from tests.support.spans import asks, says, shown, user
from tests.support.turns import turn
from tracegrade.assembly import sessions, stored_turns
from tracegrade.assembly.sessions import unstored_turns, whole_history
from tracegrade.grading import processor
from tracegrade.store.invocations import Invocations
from tracegrade_evals import Need, Turn

POLICY = {"evaluators": {"verify_first": {"type": "tool_policy", "before": {"refund": ["verify"]}}}}
VERIFY, REFUND = [("verify", {"id": 7}, {"verified": True})], [("refund", {"id": 7}, {"done": True})]
RESENT = [user("It is me"), asks(("c", "verify", {"id": 7})), shown("c", {"verified": True}), says("Thanks.")]


def silent(number, calls, session="s", **options):
    return turn(f"{session}{number}", calls=calls, session=session, content=False, later=100 * number, **options)


def last_verdict(records):
    return result_of(records[-1], "verify_first").outcome


@pytest.mark.parametrize("together", [False, True])
def test_with_content_off_the_store_knows_that_turn_1_verified_the_user_whom_turn_3_refunds(database, together):
    pipeline = Pipeline(database, **POLICY)
    for spans in (silent(1, VERIFY), silent(2, []), silent(3, REFUND)):
        pipeline.send(spans)
        pipeline.wait(0 if together else 10)
    assert last_verdict(pipeline.wait()) == "pass"


def test_a_verification_in_another_session_or_service_does_not_count(database):
    pipeline = Pipeline(database, **POLICY)
    pipeline.send(silent(1, VERIFY, "other") + silent(2, VERIFY, service_name="billing") + silent(3, REFUND))
    assert last_verdict(pipeline.wait()) == "fail"


def test_with_neither_content_nor_a_session_the_rule_skips(database):
    pipeline = Pipeline(database, **POLICY)
    pipeline.send(silent(1, REFUND, None))
    assert last_verdict(pipeline.wait()) == "skipped"


def test_the_rule_skips_while_an_earlier_turn_is_partial(database):
    pipeline = Pipeline(database, **POLICY)
    first = silent(1, [("greet", {}, "ok")])
    first[-1].end = 0
    pipeline.send(first + silent(2, REFUND))
    assert last_verdict(pipeline.wait(IDLE)) == "skipped"


def test_the_rule_skips_when_the_session_is_longer_than_what_is_read_of_it(database, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_STORED_TURNS", 2)
    pipeline = Pipeline(database, **POLICY)
    pipeline.send(silent(1, VERIFY) + silent(2, []) + silent(3, []) + silent(4, REFUND))
    assert last_verdict(pipeline.wait()) == "skipped"


def test_a_turn_that_comes_late_has_the_later_ones_graded_again(database):
    pipeline = Pipeline(database, **POLICY)
    pipeline.send(silent(2, REFUND))
    pipeline.wait()
    pipeline.send(silent(1, VERIFY))
    assert last_verdict(pipeline.wait()) == "pass"
    assert pipeline.counted_invocations() == 2


def test_a_turn_is_not_graded_while_another_worker_holds_an_earlier_one(database, monkeypatch):
    monkeypatch.setattr(processor, "BATCH_SECONDS", 0)
    pipeline = Pipeline(database, **POLICY)
    pipeline.send(silent(1, VERIFY))
    pipeline.now += 10
    slow = pipeline.leases.claim(pipeline.now)
    pipeline.send(silent(2, REFUND))
    pipeline.now += 10
    assert pipeline.new_processor().step().counted == []
    pipeline.processor.commit(slow, pipeline.processor.prepare(slow))
    assert last_verdict(pipeline.wait()) == "pass"
    assert pipeline.counted_outcomes("verify_first") == {"pass": 1}


def test_later_turns_do_not_keep_a_version_of_a_turn_that_was_never_committed(database):
    pipeline = Pipeline(database, **POLICY)
    first = silent(1, [("greet", {}, "ok"), *VERIFY])
    pipeline.send(first[:3] + first[4:] + silent(2, REFUND))
    pipeline.now += 10
    claim = pipeline.leases.claim(pipeline.now)
    batch = pipeline.processor.prepare(claim)
    pipeline.send(first[3:4])
    pipeline.processor.commit(claim, batch)
    assert last_verdict(pipeline.wait()) == "pass"


def test_resent_history_serves_when_the_store_never_saw_the_earlier_turn(database):
    pipeline = Pipeline(database, **POLICY)
    pipeline.send(turn("b", "Refund it", REFUND, "Done.", session="s", history=RESENT))
    [record] = pipeline.wait()
    assert last_verdict([record]) == "pass"
    assert [earlier.user_text for earlier in record.invocation.history] == ["It is me"]


def test_resent_history_is_not_stored_again_and_is_restored_whole(database):
    pipeline = Pipeline(database, **POLICY)
    pipeline.send(turn("a", "It is me", VERIFY, "Thanks.", session="s"))
    pipeline.send(turn("b", "Refund it", REFUND, "Done.", session="s", history=RESENT, later=100))
    first, second = pipeline.wait()
    assert second.invocation.history == ()
    restored = sessions.Sessions(Invocations(database)).restore(second)
    assert [(t.id, t.tool_calls[0].name) for t in restored.history] == [(first.invocation.id, "verify")]
    assert not restored.lacks(Need.HISTORY)

    with database.writing() as connection:
        Invocations(database).delete(connection, [first.invocation.id])
    assert sessions.Sessions(Invocations(database)).restore(second).lacks(Need.HISTORY)


def test_large_turns_leave_the_cache_by_size_but_not_while_their_conversation_is_being_read(database, monkeypatch):
    monkeypatch.setattr(stored_turns, "_MAX_CACHED_BYTES", 50_000)
    pipeline = Pipeline(database, default_evaluators=False)
    for session, length in (("small", 10), ("tiny", 1), ("large", 60_000)):
        pipeline.send(turn(session, calls=[("read", {}, "x" * length)], session=session))
        pipeline.send(turn(f"{session} again", "And?", session=session, later=100))
    latest = {each.invocation.session_id: each for each in pipeline.wait() if each.stored_turns}
    view = sessions.Sessions(Invocations(database))

    def first_turn(session):
        return view.restore(latest[session]).history[0]

    small, _ = first_turn("small"), first_turn("tiny")
    assert first_turn("small") is small
    large = first_turn("large")
    assert first_turn("large") is large
    read_again = first_turn("small")
    assert read_again == small
    assert read_again is not small
    assert first_turn("large") is not large


@given(st.lists(st.tuples(st.booleans(), st.booleans()).filter(any), max_size=12))
def test_each_earlier_turn_appears_once_whichever_source_holds_it(sources):
    turns = [Turn(user_text=f"question {n}", final_response=f"answer {n}") for n in range(len(sources))]
    resent = [each for each, (is_resent, _) in zip(turns, sources, strict=True) if is_resent]
    stored = [
        Turn(id=each.user_text, user_text=each.user_text, final_response=each.final_response)
        for each, (_, is_stored) in zip(turns, sources, strict=True)
        if is_stored
    ]
    texts = [each.user_text for each in whole_history(unstored_turns(resent, stored), stored)]
    assert sorted(texts) == sorted(each.user_text for each in turns)
    for source in (resent, stored):
        own = [each.user_text for each in source]
        assert [text for text in texts if text in own] == own
