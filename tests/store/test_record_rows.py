"""Readers of many records are bounded by bytes."""

from tests.support.otlp import trace_id
from tests.support.pipeline import Pipeline
from tests.support.turns import turn
from tracegrade.store import record_rows
from tracegrade.store.invocations import Invocations


def test_batches_go_by_the_size_before_compression(database, monkeypatch):
    monkeypatch.setattr(record_rows, "BATCH_BYTES", 150_000)
    monkeypatch.setattr(record_rows, "_MAX_SAMPLED_BYTES", 250_000)
    pipeline, names = Pipeline(database, default_evaluators=False), "abcd"
    for number, name in enumerate(names):
        pipeline.send(turn(name, calls=[("read", {}, {"log": "ok " * 33_000, "status": "done"})], later=100 * number))
    ids = [record.invocation.id for record in pipeline.wait()]
    traces = [bytes.fromhex(trace_id(name)) for name in names]
    assert record_rows.first_batch(database, traces) == set(traces[:2])
    assert [record.invocation.id for record in Invocations(database).sample_with_ids(ids[::-1])] == ids[:0:-1]
    sample = Invocations(database).light_with_ids(ids)
    assert list(sample) == ids[:3]
    result = sample[ids[0]].invocation.tool_calls[0].result
    assert (result["status"], len(result["log"]) < 3000) == ("done", True)
