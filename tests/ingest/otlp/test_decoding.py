import gzip
import json
import zlib

import pytest
from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st

from tests.support import otlp
from tests.support.spans import TRACE_ID, log, span
from tests.support.turns import quote
from tracegrade.ingest.otlp.chunks import Signal, read_logs, read_spans
from tracegrade.ingest.otlp.errors import MalformedError, TooLargeError, UnsupportedError
from tracegrade.ingest.otlp.inflate import inflate
from tracegrade.ingest.otlp.request import Request
from tracegrade.store.compression import zstd

LIMIT = 1 << 20
COMPRESSORS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}


def decoded(body, signal=Signal.TRACES):
    is_json = not isinstance(body, bytes)
    return Request(signal, json.dumps(body).encode() if is_json else body, is_json).decode(LIMIT)


def spans_of(export):
    return [each for chunk in export.chunks for each in read_spans(chunk.groups)]


def json_request(*spans):
    whole = [{"traceId": TRACE_ID, "spanId": "0a" * 8, **each} if isinstance(each, dict) else each for each in spans]
    return {"resourceSpans": [{"scopeSpans": [{"spans": whole}]}]}


@pytest.mark.parametrize("snake_case", [False, True])
def test_protobufs_own_json_reads_like_protobuf(snake_case):
    message = otlp.traces_message(quote("a"))
    as_json = json_format.MessageToDict(message, preserving_proto_field_name=snake_case)
    assert spans_of(decoded(as_json)) == spans_of(decoded(message.SerializeToString()))


def test_otlp_json_takes_hex_in_either_case_numbers_as_text_and_unknown_fields():
    values = {"a": {"intValue": "9007199254740993"}, "b": {"intValue": 0}, "c": {"doubleValue": "NaN"}, "d": {}}
    values |= {"e": {"stringValue": "x\ud83d"}, "f": {"boolValue": False}, "g": {"stringValue": ""}}
    sent = {"traceId": TRACE_ID.upper(), "parentSpanId": "", "startTimeUnixNano": "1.5e3", "novel": 1, "kind": 2}
    [got] = spans_of(decoded(json_request(sent | {"attributes": [{"key": k, "value": v} for k, v in values.items()]})))
    assert (got.trace_id, got.parent_id, got.start, got.kind) == (TRACE_ID, None, 1500, 2)
    assert got.attributes == {"a": 2**53 + 1, "b": 0, "c": None, "d": None, "e": "x\ufffd", "f": False, "g": ""}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"traceId": "xyz"}, "trace id"),
        ({"traceId": "0" * 32}, "trace id"),
        ({"spanId": "0a"}, "span id"),
        ({"parentSpanId": 7}, "parent span id"),
        ({"name": 7}, "name has a value of the wrong type"),
        ({"startTimeUnixNano": -1}, "out of range"),
        ({"startTimeUnixNano": "1e999999999"}, "startTimeUnixNano"),
        ("text", "must be an object"),
    ],
)
def test_one_bad_span_is_rejected_with_its_cause_and_the_rest_is_kept(bad, cause):
    export = decoded(json_request(bad, {"name": "good"}))
    assert ([each.name for each in spans_of(export)], export.rejected.total()) == (["good"], 1)
    assert cause in export.error_message


def test_a_character_split_in_two_costs_only_that_character():
    body = otlp.traces([span(1, attributes={"text": "caf##"}, resource={"service.name": "sh##"})])
    [got] = spans_of(decoded(body.replace(b"##", b"e\xc3")))
    assert (got.attributes["text"], got.resource["service.name"]) == ("cafe\ufffd", "she\ufffd")


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b"\xff\xff\xff", "not an OTLP"), (b'{"resourceSpans": []}', "Content-Type"), ([], "JSON object")],
)
def test_a_malformed_request_names_its_cause(body, cause):
    with pytest.raises(MalformedError, match=cause):
        decoded(body)


@pytest.mark.parametrize(("body", "cause"), [(b'{"a":\n}', "line 2"), (b"[" * 100_000, "nested too deeply")])
def test_broken_json_says_where(body, cause):
    with pytest.raises(MalformedError, match=cause):
        Request(Signal.TRACES, body, is_json=True).decode(LIMIT)


def test_a_request_of_countless_empty_groups_is_refused():
    with pytest.raises(TooLargeError, match="500,000"):
        decoded(b"\x0a\x00" * 500_001)


def test_logs_that_hold_no_agent_content_are_acknowledged_and_not_kept():
    export = decoded(otlp.logs([log(1, "", "cache warmed"), log(1, "gen_ai.choice", {"index": 0})]), Signal.LOGS)
    assert export.accepted == 2
    assert [record.name for record in read_logs(export.chunks[0].groups)] == ["gen_ai.choice"]


KEYS = st.sampled_from(
    [
        "name",
        "attributes",
        "key",
        "value",
        "stringValue",
        "intValue",
        "arrayValue",
        "values",
        "events",
        "status",
        "kind",
    ]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.lists(st.dictionaries(KEYS, ANY_JSON, max_size=4), max_size=4))
def test_every_span_of_any_json_is_either_read_or_counted_as_rejected(spans):
    export = decoded(json_request(*spans))
    assert len(spans_of(export)) + export.rejected.total() == len(spans)


@given(st.data())
def test_damaged_protobuf_is_refused_or_read_and_never_crashes(data):
    body = bytearray(otlp.traces(quote("a")))
    for _ in range(3):
        body[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.integers(0, 255))
    try:
        export = decoded(bytes(body))
    except MalformedError:
        return
    assert len(spans_of(export)) == export.accepted


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_body_is_inflated_up_to_the_limit_and_no_further(encoding):
    compress = COMPRESSORS[encoding]
    assert inflate(compress(bytes(LIMIT)), encoding, LIMIT) == bytes(LIMIT)
    assert inflate(compress(b"one") + compress(b"two"), encoding, LIMIT) == b"onetwo"
    # Its end is cut off, so only a reader that stops early can call it too large.
    with pytest.raises(TooLargeError):
        inflate(compress(bytes(8 * LIMIT))[:-8], encoding, LIMIT)
    with pytest.raises(MalformedError, match="cut short"):
        inflate(compress(b"text" * 100)[:-3], encoding, LIMIT)
    with pytest.raises(MalformedError, match=encoding):
        inflate(b"\xff not compressed", encoding, LIMIT)


def test_deflate_without_its_wrapper_is_read_and_other_encodings_are_named():
    assert inflate(zlib.compress(b"text", wbits=-15), "deflate", LIMIT) == b"text"
    with pytest.raises(UnsupportedError, match="snappy"):
        inflate(b"x", "snappy", LIMIT)
