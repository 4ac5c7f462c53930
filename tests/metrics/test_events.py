from contextlib import closing

from msgspec.structs import replace
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter

from tests.support.pipeline import Pipeline
from tests.support.turns import quote
from tracegrade.config.model import Emit
from tracegrade.metrics import events
from tracegrade.store.migrate import open_store


def test_an_event_names_the_response_that_gave_the_answer(tmp_path, monkeypatch):
    request, call, answer, root = quote("a")
    request, answer = (
        replace(span, attributes={**span.attributes, "gen_ai.response.id": name})
        for span, name in ((request, "chatcmpl-1"), (answer, "chatcmpl-2"))
    )
    with closing(open_store(f"sqlite:///{tmp_path / 'store.db'}")) as database:
        pipeline = Pipeline(database)
        pipeline.send([request, call, answer, root])
        [record] = pipeline.wait()
    exporter = InMemoryLogRecordExporter()
    monkeypatch.setattr(events, "_exporter", lambda _: exporter)
    with closing(events.Emitter(Emit(endpoint="http://127.0.0.1:4318"))) as emitter:
        emitter.emit(record.invocation, record.results)
    assert {each.log_record.attributes["gen_ai.response.id"] for each in exporter.get_finished_logs()} == {"chatcmpl-2"}
