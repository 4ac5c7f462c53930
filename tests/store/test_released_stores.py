"""Every store that a release has written opens whole, and its unfinished work goes on."""

import gzip
import json
import zlib
from contextlib import closing

import msgspec
import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from tests.support.otlp import trace_id
from tests.support.pipeline import Pipeline
from tests.support.released_store import CONFIG, FOLDER, MADE_AT, contents
from tests.support.traffic import priced_turns
from tracegrade.config.model import Regressions
from tracegrade.grading.configured import ConfiguredEvaluators
from tracegrade.grading.grader import Grader
from tracegrade.regression.agent_monitor import AgentMonitor
from tracegrade.regression.reader import ScoreQueueReader
from tracegrade.store import score_queue
from tracegrade.store.database import Database
from tracegrade.store.migrate import REVISIONS, migrate, open_store
from tracegrade.store.regression_records import Ending
from tracegrade.store.regressions import RegressionStore

KEPT = sorted(path.name[:4] for path in FOLDER.glob("*.db.gz"))


def within(found, expected):
    """Cut what was found down to the keys that were expected, since keys may be added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: within(found.get(key, "absent"), value) for key, value in expected.items()}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(within, found, expected))
    return found


def restore(revision, url, folder):
    with closing(Database(url)) as target:
        path = target.path or folder / "kept.db"
        path.write_bytes(gzip.decompress((FOLDER / f"{revision}.db.gz").read_bytes()))
        if target.is_sqlite:
            return
        migrate(target, revision)
        with closing(Database(f"sqlite:///{path}")) as source, source.reading() as old, target.writing() as new:
            tables = sa.MetaData()
            tables.reflect(new, only=lambda name, _: name != "tracegrade_version")
            for table in tables.sorted_tables:
                if rows := [row._asdict() for row in old.execute(sa.select(table))]:
                    new.execute(table.insert(), rows)
            new.exec_driver_sql("SELECT setval(oid::regclass, 1000) FROM pg_class WHERE relkind = 'S'")


def test_the_current_format_is_kept():
    assert REVISIONS[-1] in KEPT, "run: python -m tests.support.released_store"


@pytest.mark.parametrize("revision", KEPT)
def test_it_opens_whole_and_goes_on(revision, store_url, tmp_path):
    expected = json.loads(gzip.decompress((FOLDER / f"{revision}.json.gz").read_bytes()))
    assert all([*expected.values(), *expected["backlog"]])
    restore(revision, store_url, tmp_path)
    with closing(open_store(store_url, create=False)) as database:
        found = contents(database)
        for each in (found, expected):
            each["figures"].sort(key=lambda figure: (figure["start"], figure["release"] or "", figure["name"]))
        assert within(found, expected) == expected

        pipeline = Pipeline(database, **CONFIG)
        pipeline.now = MADE_AT
        pipeline.wait()
        ScoreQueueReader(database, pipeline.config, clock=lambda: pipeline.now).step()
        [finished] = pipeline.records(trace_id=trace_id("waiting"))
        assert (finished.stored_turns, score_queue.waiting(database)) == (2, 0)
        [status] = RegressionStore(database).statuses()
        assert next(watch for watch in status.watches if watch.name == "grounding").warmup == 1


@pytest.mark.parametrize("revision", KEPT)
def test_its_baselines_hold_and_its_active_regression_goes_on_until_recovery(revision, store_url, tmp_path):
    restore(revision, store_url, tmp_path)
    with closing(open_store(store_url, create=False)) as database:
        store = RegressionStore(database)
        [status], [stored] = store.statuses(), store.regressions(active=True)
        state = store.state(status.agent_key)
        monitor = AgentMonitor(Regressions(), state)
        watches = monitor.watches()
        if revision == "0005":  # Its statuses lack these fields.
            watches = [replace(w, drop=w.drop and replace(w.drop, now=None, count=0)) for w in watches]
        assert tuple(watches) == status.watches
        # A decoder skips the fields that it does not know, so check that each one is written back.
        inflated = zlib.decompress(state) if state.startswith(b"\x78") else state
        released, rewritten = map(msgspec.msgpack.decode, (inflated, monitor.state()))
        assert within(rewritten, released) == released

        pipeline = Pipeline(database, **CONFIG)
        pipeline.now = MADE_AT
        reader = ScoreQueueReader(database, pipeline.config, clock=lambda: pipeline.now)

        def after_traffic(version, count, wrong_every):
            pipeline.send(priced_turns(f"later {version}", count, wrong_every=wrong_every, version=version))
            pipeline.wait()
            reader.step()
            [regression] = store.regressions()
            assert (regression.id, regression.drop.before) == (stored.id, stored.drop.before)
            return regression

        still_bad = after_traffic("1.1", 20, 1)
        assert still_bad.active
        assert still_bad.drop.count >= stored.drop.after.count + 20
        assert after_traffic("1.2", 150, 50).ending is Ending.RECOVERED


def test_the_upgrade_converts_every_baseline_and_raises_nothing(store_url, tmp_path):
    restore("0005", store_url, tmp_path)
    with closing(open_store(store_url, create=False)) as database:
        store, pipeline = RegressionStore(database), Pipeline(database, **CONFIG)
        [stored] = store.regressions()
        pipeline.now = MADE_AT
        evaluators = ConfiguredEvaluators(database, Grader(pipeline.config))
        reader = ScoreQueueReader(database, pipeline.config, lambda: pipeline.now, evaluators)
        for _ in range(3):
            pipeline.send(priced_turns(f"later {pipeline.now}", 10, wrong_every=1, version="1.1"))
            pipeline.wait()
            reader.step()
        [status], [regression] = store.statuses(), store.regressions()
        assert (regression.id, regression.active) == (stored.id, True)
        assert regression.drop.before.value == pytest.approx(stored.drop.before.value, abs=0.01)
        watches = {watch.name: watch for watch in status.watches}
        for name in ("grounding", "tool_errors", "tool_loops", "false_success"):
            assert (watches[name].version, watches[name].warmup) == (evaluators.versions[name], 1)
