import asyncio
import os
import random
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from tests.support.otlp import trace_id
from tests.support.pipeline import LATE, Pipeline
from tests.support.programs import wait_for
from tests.support.service import run
from tests.support.spans import says, user
from tests.support.traffic import priced_turns
from tests.support.turns import quote, turn
from tracegrade.cli import main
from tracegrade.metrics.registry import Metrics
from tracegrade.regression.agent_monitor import AgentMonitor
from tracegrade.regression.reader import ScoreQueueReader
from tracegrade.service.maintenance import run_maintenance
from tracegrade.service.retention import Sweeper
from tracegrade.store import score_queue
from tracegrade.store.leases import LEADER_LEASE_SECONDS
from tracegrade.store.locks import service_lock
from tracegrade.store.migrate import open_store
from tracegrade.store.regression_records import (
    AgentKey,
    Drop,
    Explanation,
    Finding,
    KindDrop,
    Level,
    Measure,
    Reason,
    Regression,
    Suspect,
)
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.reviews import Review, Reviews
from tracegrade.store.space import used_bytes
from tracegrade.workflows.forget.erasure import forget

DAY = 86_400


def sweep(pipeline, sweeper):
    deleted = 0
    for _ in range(50):
        swept = sweeper.step(pipeline.config, pipeline.now)
        deleted += swept.deleted.total()
        if not swept.unfinished:
            return deleted
    raise AssertionError("the sweep does not end")


def failed(records):
    return sorted(any(result.failed for result in record.results) for record in records)


def test_passes_and_failures_have_their_own_ages_and_reviewed_ones_stay(database):
    pipeline, sweeper = Pipeline(database, retention={"failed_days": 30}), Sweeper(database)
    pipeline.send(priced_turns("a", 6, wrong_every=3))
    reviewed = next(record for record in pipeline.wait() if failed([record]) == [False])
    Reviews(database).save(reviewed.invocation.id, Review(label="good"))
    for days, left in ((6.9, [False] * 4 + [True] * 2), (0.2, [False, True, True]), (23, [False])):
        pipeline.wait(days * DAY)
        sweep(pipeline, sweeper)
        assert failed(pipeline.records()) == left
    assert pipeline.records() == [reviewed]


@pytest.mark.parametrize("session", ["c", None])
def test_a_reviewed_turn_keeps_its_earlier_turns_until_the_review_goes(database, monkeypatch, session):
    monkeypatch.setattr("tracegrade.service.retention._ROWS_AT_ONCE", 1)
    pipeline, sweeper, history = Pipeline(database), Sweeper(database), []
    for at, question in enumerate(["One?", "Two?", "Three?", "Four?"]):
        pipeline.send(turn(question, question, session=session, history=history, later=9 * at))
        history += [user(question), says("In Oslo.")]
        records = pipeline.wait()
    for review, left in ((Review(label="good"), records[:3]), (None, [])):
        Reviews(database).save(records[2].invocation.id, review)
        pipeline.wait(8 * DAY)
        sweep(pipeline, sweeper)
        assert pipeline.records() == left


def test_a_regression_goes_400_days_after_it_ended(database):
    pipeline, regression_store, level = Pipeline(database), RegressionStore(database), Level(0.9, 0.8, 1.0, 50)
    found_at = pipeline.now - 900 * DAY
    drop = Drop(measure=Measure.PASS_RATE, began_at=found_at, detected_at=found_at, before=level, after=level)
    ends = {"active": None, "old": pipeline.now - 401 * DAY, "recent": pipeline.now - 399 * DAY}
    shared = {"agent_key": AgentKey("shop", None, None), "evaluator": "grounding", "drop": drop}
    with database.writing() as connection:
        regression_store.save_regressions(
            connection, [Regression(id=name, ended_at=at, **shared) for name, at in ends.items()]
        )
    sweep(pipeline, Sweeper(database))
    assert [each.id for each in regression_store.regressions()] == ["active", "recent"]


def test_nothing_goes_for_its_age_while_late_data_could_count_it_again(database):
    pipeline, sweeper = Pipeline(database, retention={"days": 0}), Sweeper(database)
    pipeline.send(quote("a"))
    pipeline.wait()
    assert sweep(pipeline, sweeper) == 0
    pipeline.wait(LATE)
    assert sweep(pipeline, sweeper) == 1


def test_the_size_limit_takes_old_passes_before_failures_and_frees_the_space(database, monkeypatch):
    monkeypatch.setattr("tracegrade.store.space._SPARE_PAGES", 0)
    pipeline, noise = Pipeline(database, retention={"max_size": "2MiB"}), random.Random(1)
    pipeline.send(priced_turns("failing", 3, wrong_every=1))
    for number in range(60):
        pipeline.send(turn(number, "Hi", [("read", {}, noise.randbytes(50_000).hex())], later=number))
        pipeline.now += 1
    pipeline.wait()
    pipeline.wait(LATE)
    if not database.is_sqlite:
        database.close()  # A connection that ends reports its statistics at once.
        wait_for(lambda: 3e6 < used_bytes(database) < 4.5e6, what="PostgreSQL's statistics")
    assert sweep(pipeline, Sweeper(database)) > 10
    left = [record.invocation.trace_id for record in pipeline.records()]
    assert (failed(pipeline.records()).count(True), trace_id(59) in left, trace_id(0) in left) == (3, True, False)
    assert len(left) > 20
    if database.is_sqlite:
        database.close()
        assert database.path.stat().st_size <= 2 << 20


def test_forget_erases_a_session_and_its_quotes_and_nothing_else(database, store_url):
    pipeline = Pipeline(database)
    pipeline.send(quote("a", "$95", session="mine") + quote("b", session="mine", later=1) + quote("c", later=2))
    first, _, other = pipeline.wait()
    Reviews(database).save(first.invocation.id, Review(label="bad"))
    level = Level(1, 1, 1, 1)
    reason = next(result.reason for result in first.results if result.failed)
    regression = Regression(
        id="r1",
        agent_key=AgentKey("support", None, None),
        evaluator="grounding",
        drop=Drop(measure=Measure.PASS_RATE, began_at=0, detected_at=0, before=level, after=level),
        explanation=Explanation(reasons=(Reason("number", 1, reason),), examples=(first.invocation.id, "kept")),
    )
    with database.writing() as connection:
        RegressionStore(database).save_regressions(connection, [regression])

    assert run("forget", "--store", store_url, "--session-id", "mine").stdout == "Erased 2 traces and 2 invocations.\n"
    assert (pipeline.records(), Reviews(database).labelled()) == ([other], {})
    left = RegressionStore(database).regression("r1").explanation
    assert (left.reasons, left.examples) == ((Reason("number", 1, None),), ("kept",))
    with database.reading() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM chunks").scalar() == 1
    if database.is_sqlite:
        assert not any(reason.encode() in path.read_bytes() for path in database.path.parent.glob("store.db*"))

    pipeline.send(quote("waiting"))
    assert "1 trace and 0" in run("forget", "--store", store_url, "--trace-id", trace_id("waiting")).stdout
    assert pipeline.wait() == [other]


def test_another_replica_takes_over_retention_and_the_stalled_one_deletes_nothing(database, monkeypatch):
    pipeline, stalled, other = Pipeline(database), Sweeper(database), Sweeper(database)
    pipeline.send(quote("a"))
    pipeline.wait()
    pipeline.wait(8 * DAY)
    oldest, deleted = stalled._oldest, []

    def stall(*args):
        if rows := list(oldest(*args)):
            deleted.append(sweep(pipeline, other))
            pipeline.now += LEADER_LEASE_SECONDS
            deleted.append(sweep(pipeline, other))
        return rows

    monkeypatch.setattr(stalled, "_oldest", stall)
    assert (sweep(pipeline, stalled), deleted) == (0, [0, 1])


def test_retention_goes_on_after_a_fault_of_its_own(tmp_path, caplog):
    calls = []

    def config():
        calls.append(None)
        raise KeyError("a user's words")

    async def run():
        cleaning = asyncio.create_task(run_maintenance(database, config, Metrics(10)))
        await asyncio.to_thread(wait_for, lambda: len(calls) > 1, 10)
        cleaning.cancel()

    with closing(open_store(f"sqlite:///{tmp_path / 'store.db'}")) as database:
        asyncio.run(run())
    assert (caplog.text.count("retention failed"), "words" in caplog.text) == (1, False)


sqlite_only = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def test_a_stores_files_are_created_private_and_loose_ones_are_tightened(tmp_path):
    def modes():
        return {path.name.removeprefix("s.db"): path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}

    url, usual = f"sqlite:///{tmp_path / 's.db'}", os.umask(0)
    try:
        with closing(open_store(url)) as database, service_lock(database.path):
            assert modes() == dict.fromkeys(["", "-wal", "-shm", ".lock"], 0o600)
            (tmp_path / "s.db.mask-key").touch()
            for path in tmp_path.iterdir():
                path.chmod(0o664)
            open_store(url).close()
            assert modes() == dict.fromkeys(["", "-wal", "-shm", ".lock", ".mask-key"], 0o600)
    finally:
        os.umask(usual)


def test_what_a_regression_quotes_goes_with_the_last_invocation_that_holds_it(database):
    pipeline, sweeper, store = Pipeline(database), Sweeper(database), RegressionStore(database)
    for name in "ab":
        pipeline.send(quote(name, "$95"))
        record = pipeline.wait()[0]
        pipeline.wait(2 * DAY)
    reason, level = next(result.reason for result in record.results if result.failed), Level(1, 1, 1, 1)
    shares = {"explains": 1, "share_before": 0, "share_after": 1}
    attribute, value = next(iter(record.invocation.attributes.items()))
    kinds = (KindDrop(1, record.invocation.user_text.lower(), level, level),)
    regression = Regression(
        id="r1",
        agent_key=AgentKey(record.invocation.service, None, record.invocation.agent),
        evaluator="grounding",
        drop=Drop(measure=Measure.PASS_RATE, began_at=0, detected_at=0, before=level, after=level, kinds=kinds),
        ended_at=pipeline.now,
        explanation=Explanation(
            finding=Finding.TRAFFIC_MIX,
            summary=f"The mix shifted while each part held steady: {attribute} {value} went from 1% to 9%.",
            suspects=(
                Suspect(attribute=attribute, value=str(value), **shares),
                Suspect(attribute="version", value="2", **shares),
            ),
            reasons=(Reason("number", 1, reason),),
        ),
    )
    with database.writing() as connection:
        store.save_regressions(connection, [regression])
    assert sweep(pipeline, sweeper) == 0
    pipeline.wait(4 * DAY)
    assert (sweep(pipeline, sweeper), store.regression("r1")) == (1, regression)
    pipeline.wait(2 * DAY)
    assert sweep(pipeline, sweeper) == 1
    left = store.regression("r1")
    assert left.explanation.reasons == (Reason("number", 1, None),)
    assert [each.value for each in left.explanation.suspects] == ["(deleted)", "2"]
    assert left.explanation.summary.endswith(f"{attribute} (deleted) went from 1% to 9%.")
    assert left.drop.kinds[0].name == "(deleted)"


@pytest.mark.parametrize("how", ["forget", "retention"])
def test_a_users_words_leave_the_score_queue_and_the_names_of_kinds(database, how):
    pipeline, store = Pipeline(database), RegressionStore(database)
    reader = ScoreQueueReader(database, pipeline.config, lambda: pipeline.now)

    def ask(numbers):
        for number in numbers:
            pipeline.send(turn(number, "This is Quenby Harrowgate again", later=number))
        pipeline.wait()

    def names():
        monitor = AgentMonitor(pipeline.config.regressions, store.state(store.statuses()[0].agent_key))
        return [" ".join(kind.name) for kind in monitor.kinds.kinds.values()]

    ask(range(6))
    reader.step()
    assert names() == ["this is quenby harrowgate again"]
    if how == "forget":
        ask([6])
        forget(database, [bytes.fromhex(trace_id(number)) for number in range(7)])
        (message,) = score_queue.unread(database).values()
        assert [each.request for each in message.observations] == [None]
    else:
        pipeline.wait(8 * DAY)
        sweep(pipeline, Sweeper(database))
    reader.step()
    assert names() == [""]
    ask([7])
    reader.step()
    assert names() == ["this is quenby harrowgate again"]


@sqlite_only
@pytest.mark.parametrize("how", ["forget", "retention"])
def test_deleted_bytes_leave_the_files_once_no_reader_holds_them(database, store_url, monkeypatch, how):
    monkeypatch.setattr("tracegrade.store.space._PURGE_SECONDS", 0)
    pipeline, sweeper = Pipeline(database), Sweeper(database)
    pipeline.send(quote("a"))
    pipeline.wait()
    pipeline.wait(8 * DAY)
    with database.reading() as connection:
        stored = connection.exec_driver_sql("SELECT record FROM invocations").scalar()[20:60]

    def erase():
        pipeline.now += 10
        if how == "forget":
            return CliRunner().invoke(main, ["forget", "--store", store_url, "--trace-id", trace_id("a")])
        sweep(pipeline, sweeper)
        return None

    def in_files():
        return any(stored in path.read_bytes() for path in database.path.parent.glob("store.db*"))

    with closing(sqlite3.connect(database.path, isolation_level=None)) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT count(*) FROM invocations").fetchall()
        first = erase()
        assert (pipeline.records(), in_files()) == ([], True)
        backup.execute("COMMIT")
        second = erase()
        assert not in_files()
    if how == "forget":
        assert (first.exit_code, "unfinished" in first.stderr, first.stdout, second.exit_code) == (1, True, "", 0)
