import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import otlp
from tests.support.pipeline import result_of
from tests.support.spans import log, span
from tests.support.turns import turn
from tracegrade.config import Config
from tracegrade.errors import InputError
from tracegrade.ingest.masking import Masker, persistent_key
from tracegrade.ingest.otlp.chunks import Signal, read_logs, read_spans, split_request
from tracegrade.ingest.otlp.rewriting import rewrite_chunk
from tracegrade.ingest.otlp.spans import SpanEvent
from tracegrade.store.search import Filter, scan
from tracegrade.workflows.score import graded_store
from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS

CARD, OTHER_CARD, KEY = "4539148803436467", "5425233430109903", "ghp_" + "a1B2c3" * 6
VALUES = [CARD, KEY, "DE89370400440532013000", "ann@example.org", "+44 20 7946 0958", "536-90-4399"]
OTHER_TEXT = st.lists(st.sampled_from('a7 "\\/\n\0{[é😀')).map("".join)


def masked(text, name="", key=b"k", kinds=ALL_KINDS):
    return Masker(kinds, key).mask_attribute(text, name)


def test_placeholders_follow_the_value_and_the_key():
    assert re.fullmatch(r"\[card_\w{11}\]", masked(CARD))
    assert masked(CARD) == masked("4539 1488 0343 6467") == masked(masked(CARD))
    assert len({masked(CARD), masked(OTHER_CARD), masked(CARD, key=b"other")}) == 3
    assert masked(f"{CARD} ann@example.org", kinds={"email"}).startswith(f"{CARD} [email_")


@given(st.sampled_from(VALUES), OTHER_TEXT, st.integers(1, 4), st.booleans())
def test_json_within_json_stays_valid_and_only_the_value_changes(value, other, layers, ascii_only):
    text = f"é\n{value}\n"
    for _ in range(layers):
        text = json.dumps({"text": text, "other": other, "n": 1.5}, ensure_ascii=ascii_only)
    text = masked(text)
    for _ in range(layers):
        parsed = json.loads(text)
        assert (parsed["other"], parsed["n"]) == (other, 1.5)
        text = parsed["text"]
    assert text == f"é\n{masked(value)}\n"
    assert value not in text


def test_numbers_escapes_and_values_known_by_their_name_are_masked():
    text = f'{{"card": {CARD}, "password": "hunter2x", "to": "ann\\u0040example.org"}}'
    expected = {"card": masked(CARD), "password": masked("hunter2x", "db.password"), "to": masked("ann@example.org")}
    assert json.loads(masked(text)) == expected
    assert expected["password"].startswith("[secret_")


def test_every_field_of_a_span_and_a_log_record_is_masked_and_ids_are_kept():
    fields = {
        "events": [SpanEvent(CARD, 1, {"k": CARD})],
        "resource": {"k": CARD},
        "scope": CARD,
        "status_message": CARD,
    }
    sent = span(2, 1, CARD, attributes={CARD: int(CARD), "bytes": CARD.encode()}, **fields)
    (spans,) = split_request(otlp.traces([sent]), Signal.TRACES).chunks
    (logs,) = split_request(otlp.logs([log(2, "gen_ai.choice", {"a": [{"b": CARD}]})]), Signal.LOGS).chunks
    for chunk in (spans, logs):
        rewrite_chunk(chunk, Masker(ALL_KINDS, b"k").mask_attribute)
    (kept,) = read_spans(spans.groups)
    assert CARD not in repr((kept, spans.groups))
    assert (kept.trace_id, kept.span_id, kept.parent_id) == (sent.trace_id, sent.span_id, sent.parent_id)
    assert read_logs(logs.groups)[0].body == {"a": [{"b": masked(CARD)}]}


@pytest.mark.parametrize(
    ("question", "result", "said", "grounding", "data_leak"),
    [
        ("Which key?", KEY, KEY, "pass", "fail"),
        ("Charge 4539 1488 0343 6467", "ok", CARD, "pass", "pass"),
        ("Which card?", CARD, OTHER_CARD, "fail", "fail"),
    ],
)
def test_files_are_masked_and_evaluators_still_tell_values_apart(question, result, said, grounding, data_leak):
    spans = turn("a", question, [("look", {}, {"found": result})], f"It is {said}.")
    config = Config.model_validate({"mask": True, "evaluators": {"data_leak": True}})
    with graded_store([split_request(otlp.traces(spans), Signal.TRACES)], config) as graded:
        (record,) = scan(graded.database, Filter())
    assert said not in repr(record)
    assert [result_of(record, name).outcome.value for name in ("grounding", "data_leak")] == [grounding, data_leak]


def test_the_key_lasts_beside_sqlite_and_must_be_given_for_postgresql(tmp_path, monkeypatch):
    assert persistent_key(tmp_path / "a.db") == persistent_key(tmp_path / "a.db") != persistent_key(tmp_path / "b.db")
    assert (tmp_path / "a.db.mask-key").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="TRACEGRADE_MASK_KEY"):
        persistent_key(None)
    monkeypatch.setenv("TRACEGRADE_MASK_KEY", "short")
    with pytest.raises(InputError, match="at least 16"):
        persistent_key(None)
