"""Keeps a small store in today's format: python -m tests.support.released_store. Never change a kept one."""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from tests.support.pipeline import Pipeline
from tests.support.traffic import priced_turns
from tests.support.turns import quote, turn
from tracegrade.durations import DAY
from tracegrade.grading.slow.budget import Budget
from tracegrade.regression.reader import ScoreQueueReader
from tracegrade.regression.report import baseline_reports, regression_report
from tracegrade.store import score_queue
from tracegrade.store.filter import Filter
from tracegrade.store.jobs import Jobs
from tracegrade.store.migrate import REVISIONS, open_store
from tracegrade.store.part_queue import PartQueue
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.reviews import ExpectedCall, Review, Reviews
from tracegrade.store.rollups import Rollups
from tracegrade.store.search import scan
from tracegrade.store.spending import charge_at, spent_today
from tracegrade.workflows.invocation_json import encode_json, record_json

FOLDER = Path(__file__).parents[1] / "store" / "released"
MADE_AT = 1_010_000.0
CONFIG = {
    "judge": {"base_url": "http://127.0.0.1:1/v1", "model": "judge"},
    "evaluators": {"hallucinations_v1": False, "safety_v1": {"sample_rate": 0.05}},
}


def contents(database):
    """Return all that a user could see of the store, as JSON."""
    regression_store, records = RegressionStore(database), list(scan(database, Filter()))
    found = {
        "invocations": list(map(record_json, records)),
        "reviews": Reviews(database).labelled(),
        "regressions": list(map(regression_report, regression_store.regressions())),
        "baselines": [report for each in regression_store.statuses() for report in baseline_reports(each)],
        "figures": [{**vars(each), "subject": each.agent_key} for each in Rollups(database).read(DAY, 0, {})],
        "tokens": spent_today(database, MADE_AT),
        "backlog": [
            PartQueue(database).backlog(MADE_AT).total,
            Jobs(database).backlog(),
            score_queue.waiting(database),
        ],
    }
    return msgspec.json.decode(encode_json(found))


def fill(database):
    pipeline = Pipeline(database, **CONFIG)
    reader = ScoreQueueReader(database, pipeline.config, clock=lambda: pipeline.now)
    for version, count, wrong_every in (("1.0", 150, 50), ("1.1", 30, 1)):
        pipeline.send(priced_turns(version, count, wrong_every=wrong_every, version=version))
        pipeline.wait(4000)
        reader.step()
    odd = [("look|up", {"id": 2**70, "text": "a\0b 😀"}, None)]
    pipeline.send(turn("first", "Где заказ?", odd, session="s") + quote("second", "$95", session="s", later=9))
    review = Review(label="bad", note="n", expected_response="$80", expected_tool_calls=(ExpectedCall("get_fee"),))
    Reviews(database).save(pipeline.wait()[-1].invocation.id, review)
    pipeline.send(quote("waiting", session="s", later=20))
    Budget(database, 10_000).reserve([charge_at(MADE_AT, 7, 123)], MADE_AT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with closing(open_store(f"sqlite:///{scratch}/store.db")) as store:
            fill(store)
            expected = json.dumps(contents(store)).encode()
        with closing(sqlite3.connect(f"{scratch}/store.db")) as connection:
            connection.execute("VACUUM INTO ?", (f"{scratch}/whole.db",))
        for suffix, data in (("db", Path(scratch, "whole.db").read_bytes()), ("json", expected)):
            with (FOLDER / f"{REVISIONS[-1]}.{suffix}.gz").open("xb") as kept:
                kept.write(gzip.compress(data, mtime=0))
