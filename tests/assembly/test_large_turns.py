"""Later turns get a large turn abridged, and are still graded rightly."""

import json
import pickle
import random

import pytest
import sqlalchemy as sa

from tests.support.pipeline import Pipeline, result_of
from tests.support.spans import asks, says, shown, user
from tests.support.turns import turn
from tracegrade.assembly import stored_turns
from tracegrade.assembly.sessions import Sessions
from tracegrade.assembly.stored_turns import Limits
from tracegrade.grading import processor
from tracegrade.store import abridged_turns
from tracegrade.store.invocations import Invocations
from tracegrade.store.schema import invocations
from tracegrade_evals import Need

ROWS = [
    {"id": f"A-{7_000_003 + 7919 * n}", "amount": 1000.25 + 37 * n, "note": "left at the depot"} for n in range(400)
]
TRUE, INVENTED = "Order A-9375703 came to $12,100.25.", "Order B-5512377 came to $12,100.25."
SMALL = Limits(whole=20_000, digests=1 << 20)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(processor, "FOR_GRADING", SMALL)


def page(number, rows=ROWS, **options):
    return turn(
        f"t{number}", f"Page {number}?", [("orders", {}, rows)], "Here.", session="s", later=100 * number, **options
    )


def ask(pipeline, number, answer, **options):
    pipeline.send(turn(f"t{number}", "Which order?", answer=answer, session="s", later=100 * number, **options))
    return pipeline.wait()[-1]


def stored(database, column):
    with database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count(invocations.c[column])))


@pytest.mark.parametrize("rows", [ROWS, ROWS[200:380]], ids=["as it is stored", "when first needed"])
def test_an_early_large_result_supports_its_values_after_a_restart_without_being_read(database, monkeypatch, rows):
    pipeline = Pipeline(database)
    pipeline.send(page(1, rows) + page(2, ROWS[:180]))
    pipeline.wait()
    assert result_of(ask(pipeline, 3, TRUE), "grounding").passed
    assert stored(database, "digest") == 1
    monkeypatch.setattr(stored_turns, "abridge", None)
    pipeline.processor = pipeline.new_processor()
    assert result_of(ask(pipeline, 4, TRUE), "grounding").passed
    assert result_of(ask(pipeline, 5, INVENTED), "grounding").failed


def test_a_short_form_of_another_version_is_made_again(database, monkeypatch):
    pipeline = Pipeline(database)
    pipeline.send(page(1))
    pipeline.wait()
    with database.writing() as connection:
        connection.execute(invocations.update().values(digest=b"of another layout"))
    monkeypatch.setattr(abridged_turns, "VERSION", 0)
    pipeline.processor = pipeline.new_processor()
    assert result_of(ask(pipeline, 2, TRUE), "grounding").passed


def test_what_there_is_no_room_for_is_missing_evidence(database, monkeypatch):
    monkeypatch.setattr(processor, "FOR_GRADING", SMALL._replace(digests=15_000))
    pipeline = Pipeline(database)
    other = [{"id": f"C-{random.Random(n).randrange(10**7)}", "note": "x" * 60} for n in range(400)]
    pipeline.send(page(1) + page(2, other))
    assert result_of(ask(pipeline, 3, TRUE), "grounding").code == "missing_history"


def test_a_conversation_whose_own_words_outgrow_the_limit_lacks_history(database, monkeypatch):
    monkeypatch.setattr(stored_turns, "_MAX_TEXT_BYTES", 1000)
    pipeline = Pipeline(database)
    for number in range(9):
        pipeline.send(turn(f"t{number}", session="s", content=False, later=100 * number))
    last = pipeline.wait()[-1]
    assert 0 < last.stored_turns < 8
    assert last.invocation.lacks(Need.HISTORY)


def test_a_resent_copy_of_an_abridged_turn_is_not_stored_again(database):
    pipeline = Pipeline(database)
    pipeline.send(page(1))
    resent = [user("Page 1?"), asks(("t1-0", "orders", {})), shown("t1-0", ROWS), says("Here.")]
    record = ask(pipeline, 2, TRUE, history=resent)
    assert (record.stored_turns, record.invocation.history) == (1, ())
    assert result_of(record, "grounding").passed


def test_other_readers_get_the_whole_turn_or_see_that_it_is_abridged(database):
    pipeline = Pipeline(database)
    pipeline.send(page(1))
    record = ask(pipeline, 2, TRUE)
    [whole] = Sessions(Invocations(database), stored_turns.FOR_READING).restore(record).history
    assert (whole.tool_calls[0].result, whole.incomplete) == (ROWS, set())
    [short] = pickle.loads(pickle.dumps(Sessions(Invocations(database), SMALL).restore(record))).history
    assert (short.incomplete, short.digest) == ({Need.TOOL_RESULTS}, None)
    assert short.tool_calls[0].result[:2] == ROWS[:2]
    assert len(json.dumps(short.tool_calls[0].result)) < 4000


def test_a_users_evaluator_that_needs_earlier_results_skips_once_they_are_abridged(database, tmp_path):
    source = tmp_path / "own.py"
    source.write_text(
        "from tracegrade_evals import Need, as_evaluator\n"
        "@as_evaluator(needs=[Need.HISTORY, Need.TOOL_RESULTS])\n"
        "def rows(invocation):\n"
        "    return all(len(call.result) in (3, 400) for turn in invocation.turns for call in turn.tool_calls)\n"
        "@as_evaluator(needs=[Need.HISTORY])\n"
        "def words(invocation):\n"
        "    return all(turn.user_text for turn in invocation.turns)\n"
    )
    pipeline = Pipeline(database, evaluators={name: {"type": f"{source}:{name}"} for name in ("rows", "words")})
    with pipeline.processor._grader.running():
        pipeline.send(page(1, ROWS[:3]) + page(2) + page(3, ROWS[:3]))
        records = pipeline.wait()
    assert [result_of(each, "rows").code for each in records] == [None, None, "missing_history"]
    assert all(result_of(each, "words").passed for each in records)


def test_a_deleted_turn_supports_nothing_though_its_digest_is_cached(database):
    pipeline = Pipeline(database)
    pipeline.send(page(1))
    [first] = pipeline.wait()
    assert result_of(ask(pipeline, 2, TRUE), "grounding").passed
    with database.writing() as connection:
        Invocations(database).delete(connection, [first.invocation.id])
    assert stored(database, "digest") == 0
    assert not result_of(ask(pipeline, 3, TRUE), "grounding").passed
