import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from opentelemetry._logs import LogRecord
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.sdk._logs import ReadableLogRecord
from opentelemetry.sdk.resources import Resource

from tests.support import otlp
from tests.support.spans import EPOCH, TRACE_ID, log, lookup_turn, span
from tests.support.trace_files import console, framed, jaeger, json_lines, otlp_json, protobuf_json
from tracegrade.errors import InputError
from tracegrade.ingest.files import documents, read_exports
from tracegrade.ingest.otlp.chunks import Signal, read_logs, read_spans
from tracegrade.ingest.otlp.spans import SpanEvent
from tracegrade.store.compression import zstd

VALUES = {"reasons": ["stop"], "result": '["a"]', "city": "Tromsø 東京", "count": 2**60, "share": 0.5, "on": False}
EVENT = SpanEvent("exception", EPOCH, {"exception.message": "no"})
SPANS = [*lookup_turn(), span(5, 1, events=[EVENT], failed=True, status_message="boom")]
SPANS = [replace(each, events=list(each.events)) for each in SPANS]
SPANS[-1].attributes = VALUES
LINES = json_lines(SPANS)
CONSOLE = "".join(map(console, SPANS))
PROTOBUF = otlp.traces(SPANS)
TEXTS = {
    "json": json.dumps(otlp_json(SPANS)),
    "lines": LINES,
    "pretty documents": "".join(json.dumps(otlp_json([each]), indent=2) for each in SPANS),
    "array with base64 ids": json.dumps([protobuf_json([each]) for each in SPANS], indent=1),
    "jaeger": json.dumps(jaeger(SPANS), indent=2),
    "one jaeger trace": json.dumps(jaeger(SPANS)["data"][0]),
    "jaeger v3": json.dumps({"result": otlp_json(SPANS)}),
    "tempo v1": json.dumps({"batches": protobuf_json(SPANS)["resourceSpans"]}),
    "tempo v2": json.dumps({"trace": protobuf_json(SPANS)}),
    "console": CONSOLE,
    "console among prints": "".join(
        f"[INFO] hi\n{{'a': 1}}\n[{{'b'\n{{\"data\": []}}\n{{\"c\": 1}}\n{{\nThinking...{console(s)}" for s in SPANS
    ),
}
FILES = {name: text.encode() for name, text in TEXTS.items()} | {
    "protobuf": PROTOBUF,
    "framed": framed(*(otlp.traces([each]) for each in SPANS)),
    "framed zstd": framed(*(zstd.compress(otlp.traces([each])) for each in SPANS)),
    "framed zstd json": framed(*(zstd.compress(line) for line in LINES.encode().splitlines())),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "input"

    def read(content, notes=None, signal=Signal.TRACES):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        exports = [e for e in read_exports([path], ([] if notes is None else notes).append) if e.signal is signal]
        groups = [group for export in exports for chunk in export.chunks for group in chunk.groups]
        return read_logs(groups) if signal is Signal.LOGS else [replace(s, size=0, kind=0) for s in read_spans(groups)]

    return read


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress], ids=["plain", "gzip", "zstd"])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_spans(read, name, pack):
    notes = []
    assert (read(pack(FILES[name]), notes), notes) == (SPANS, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("name", TEXTS)
def test_how_windows_saves_a_file_changes_nothing(read, name, encoding):
    assert read(f"\n{TEXTS[name]}\n".replace("\n", "\r\n\r\n").encode(encoding)) == SPANS


@pytest.mark.parametrize("zeros", [1, 2, 3, 8, 4095, 5000])
def test_the_zeros_that_log_rotation_leaves_are_not_taken_for_utf_16(read, zeros):
    assert read(bytes(zeros) + LINES.encode()) == SPANS


def test_utf_16_with_a_protobuf_tag_in_it_is_text_and_protobuf_with_an_empty_resource_is_not(read):
    assert read(f"\n\u6212\n{CONSOLE}".encode("utf-16-le")) == SPANS
    assert read(b"\n\0" * 2 + PROTOBUF) == SPANS


@pytest.mark.parametrize("name", TEXTS)
def test_where_a_read_happens_to_end_changes_nothing(read, name, monkeypatch):
    for size in (7, 333, 1000):
        monkeypatch.setattr(documents, "_READ_CHARS", size)
        assert read(TEXTS[name]) == SPANS


@pytest.mark.parametrize("wrap", ['{{"resourceSpans": [{}', '[{{"resourceSpans": [{}]}},'])
def test_a_long_list_is_read_before_its_end_is(tmp_path, wrap):
    resource = json.dumps(otlp_json(SPANS)["resourceSpans"][0])
    (tmp_path / "cut").write_text(wrap.format(",".join([resource] * 800)))
    exports = read_exports([tmp_path / "cut"])
    assert next(exports).accepted >= len(SPANS)
    with pytest.raises(InputError, match="line 1: the JSON is cut short"):
        list(exports)


def test_protobuf_that_begins_like_json_is_protobuf(read):
    padded = ([span(1, name="x" * length, resource={}, events=[])] for length in range(120))
    spans = next(each for each in padded if otlp.traces(each).startswith(b"\n{"))
    assert read(otlp.traces(spans)) == spans
    assert read("\n{\n" + TEXTS["json"][1:]) == SPANS


def test_one_file_may_hold_spans_logs_and_metrics(read):
    record = log(2, "gen_ai.choice", {"index": 1})
    metrics = ExportMetricsServiceRequest(resource_metrics=[{"scope_metrics": [{"metrics": [{"name": "up"}]}]}])
    content, notes = framed(otlp.logs([record]), metrics.SerializeToString(), PROTOBUF), []
    assert (read(content, notes), read(content, signal=Signal.LOGS)) == (SPANS, [record])
    assert [note.split(": ")[1] for note in notes] == ["its metrics were passed over"]


def test_console_log_records_are_read(read):
    ids = {"trace_id": int(TRACE_ID, 16), "span_id": 2}
    record = LogRecord(timestamp=EPOCH, body={"index": 1}, event_name="gen_ai.choice", **ids)
    printed = ReadableLogRecord(record, Resource({})).to_json()
    assert read(f"{CONSOLE}so far {printed}", signal=Signal.LOGS) == [log(2, "gen_ai.choice", {"index": 1})]


def test_jaeger_keeps_the_scope(read):
    assert read(json.dumps(jaeger([span(1, scope="vendor.sdk")])))[0].scope == "vendor.sdk"


def test_a_partial_tempo_trace_is_read_with_a_warning(read):
    notes = []
    assert read(json.dumps({"trace": protobuf_json(SPANS), "status": "PARTIAL"}), notes) == SPANS
    assert "PARTIAL" in notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES[:-30], "input, line 5: the JSON is cut short"),
        (LINES.replace("}\n", "\n", 1), "input, line 1: the JSON is not valid"),
        (LINES[40:], "input, line 1: "),
        (LINES + "oops\n", "input, line 6: this is not a JSON object"),
        (LINES + '{"other": 1}', "input, line 6: .*'other'"),
        (LINES.encode("cp1252", "replace"), "input, line 5: the text is not UTF-8"),
        (CONSOLE[:-30], r"input, line \d+: the JSON is cut short"),
        ('\n{"resourceSpans": 3}', "input, line 2: .*resourceSpans must be a list"),
        (TEXTS["jaeger"].replace('"spanID"', '"id"'), "input, line 1: .*Jaeger.*spanID"),
        (PROTOBUF[:-9], "input, byte 0: the protobuf is cut short"),
        (FILES["framed"][:-9], "input, message 5: the file is cut short"),
        (gzip.compress(PROTOBUF, mtime=0)[:-9], "input: the compressed data is damaged or cut short"),
        (zstd.compress(PROTOBUF)[:-9], "input: the compressed data is damaged or cut short"),
        ("", "input is empty"),
        (" \r\n[]", "input is empty"),
        ("a,b\n1,2\n", "input is not a trace file"),
        (b"PK\x03\x04...", "unpack it"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_is_named_with_its_place_and_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_span_with_a_bad_id_is_reported_and_spoils_no_other(read):
    notes = []
    assert read(LINES.replace(TRACE_ID, "abc", 1), notes) == SPANS[1:]
    assert "line 1: 1 span had a trace id that is not 16 bytes" in notes[0]


def read_or_refuse(read, content):
    try:
        outcome = read(content)
    except InputError as error:
        outcome = str(error)
    assert "input" in outcome if isinstance(outcome, str) else all(len(s.trace_id) == 32 for s in outcome)


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


TEXT = st.text(st.characters(), max_size=8)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize("text", [TEXTS["json"], TEXTS["jaeger"], TEXTS["tempo v2"], console(SPANS[-1])], ids=len)
@given(data=st.data())
def test_any_value_anywhere_is_read_or_refused(read, text, data):
    document = json.loads(text)
    places = list(slots(document))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = data.draw(ANY_JSON)
    read_or_refuse(read, json.dumps(document))


@given(st.sampled_from(sorted(FILES)), st.integers(0, 3000), st.integers(0, 9), st.binary(max_size=9))
def test_any_damage_is_read_or_refused(read, name, at, removed, inserted):
    read_or_refuse(read, FILES[name][:at] + inserted + FILES[name][at + removed :])
