import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from tests.support.otlp import trace_id
from tests.support.pipeline import Pipeline
from tracegrade.cli import main
from tracegrade.store.migrate import open_store
from tracegrade.store.reviews import ExpectedCall, Review, Reviews
from tracegrade.workflows.reviews.saving import marks_on, save_review


class Desk:
    """A store to send turns to and review them in, and a folder to export to."""

    def __init__(self, url, database, out):
        self.url, self.database, self.out = url, database, out
        self.pipeline = Pipeline(database)
        self.ready, self.drafts = out / "s.evalset.json", out / "s_drafts.evalset.json"

    def send(self, *turns):
        for spans in turns:
            self.pipeline.send(spans)
            self.pipeline.wait()

    def record(self, name):
        wanted = trace_id(name)
        return self.pipeline.records(trace_id=wanted if isinstance(wanted, str) else wanted.hex())[0]

    def review(self, name, label=None, answer=None, calls=None, note=None):
        calls = calls if calls is None else tuple(ExpectedCall(*call) for call in calls)
        review = Review(label=label, note=note, expected_response=answer, expected_tool_calls=calls)
        Reviews(self.database).save(self.record(name).invocation.id, review)

    def mark(self, name, **verdicts):
        record = self.record(name)
        review = Reviews(self.database).of([record.invocation.id]).get(record.invocation.id, Review())
        save_review(self.database, record.invocation.id, review, marks_on(record, verdicts))

    def export(self, *flags, exit_code=0):
        arguments = ["export", "--store", self.url, "--eval-set-id", "s", "--out", str(self.out), *flags]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    def cases(self, path=None):
        path = path or self.ready
        return json.loads(path.read_text())["eval_cases"] if path.exists() else []

    def answers(self, path=None):
        return [
            [turn.get("final_response", {"parts": [{}]})["parts"][0].get("text") for turn in case["conversation"]]
            for case in self.cases(path)
        ]

    def everything(self):
        return "".join(path.read_text() for path in self.out.iterdir())


@pytest.fixture
def desk(tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    with closing(open_store(url)) as database:
        yield Desk(url, database, tmp_path / "suite")
