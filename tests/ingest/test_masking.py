import itertools
import json
import re
from unittest.mock import Mock
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import otlp
from tests.support.sensitive import VALUES as LABELLED
from tests.support.spans import log, span
from tracegrade.config import Config
from tracegrade.errors import InputError
from tracegrade.ingest import masking
from tracegrade.ingest.masking import Masker
from tracegrade.ingest.otlp.chunks import Signal, read_logs, read_spans, split_request
from tracegrade.ingest.otlp.spans import SpanEvent
from tracegrade.store.mask_key import persistent_key
from tracegrade_evals.analysis.personal import text_masking
from tracegrade_evals.analysis.personal.placeholders import placeholder
from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_sensitive

CARD, OTHER_CARD, KEY = "4539148803436467", "5425233430109903", "ghp_" + "a1B2c3" * 6
VALUES = [CARD, KEY, "DE89370400440532013000", "ann@example.org", "+44 20 7946 0958", "536-90-4399"]
OTHER_TEXT = st.lists(st.sampled_from('a7 "\\/\n\0{[é😀')).map("".join)
DEFAULT = Config().mask


def masked_attributes(attributes, key=b"k", kinds=ALL_KINDS):
    (chunk,) = split_request(otlp.traces([span(2, 1, "s", attributes=attributes)]), Signal.TRACES).chunks
    Masker(kinds, key).mask_chunk(chunk)
    return read_spans(chunk.groups)[0].attributes


def masked(value, name="text", key=b"k", kinds=ALL_KINDS):
    return masked_attributes({name: value}, key, kinds)[name]


def test_the_default_is_secrets_cards_and_ids_and_true_is_still_every_kind():
    assert Config(mask=None).mask == DEFAULT == {"secret", "card", "national_id"}
    assert (Config(mask=True).mask, Config(mask=False).mask) == (ALL_KINDS, set())


def test_placeholders_follow_the_value_and_the_key():
    assert re.fullmatch(r"\[card_\w{12}_6467\]", masked(CARD))
    assert masked(CARD) == masked("4539 1488 0343 6467") == masked(masked(CARD)) == masked(int(CARD))
    assert masked(378282246310005) == masked("3782 822463 10005")
    assert len({masked(CARD), masked(OTHER_CARD), masked(CARD, key=b"other")}) == 3
    assert masked(f"{CARD} ann@example.org", kinds={"email"}).startswith(f"{CARD} [email_")


@pytest.mark.parametrize("length", [*range(20, 130), 48 << 7, 65 << 7, 48 << 14, 65 << 14])
def test_a_length_that_is_encoded_as_a_letter_or_a_digit_hides_no_card(length):
    for lead in ("", "_", "."):
        assert CARD not in masked(f"{lead}{CARD}".ljust(length), kinds=DEFAULT)


def test_the_scan_of_the_bytes_finds_a_value_whatever_comes_before_it():
    leads = ["", "a", "7", " ", ".", "_", "é", "中", "\n", "\\n", "\\u00a0", "%2C", "%252C", "%5F", "-", '"']
    values = [CARD, "de89370400440532013000", "gb82 west 1234 5698 7654 32", "CONTRASEÑA: hunter2hunter2"]
    values += [f"CardNumber{CARD}", f"card no {CARD[:7]} {CARD[7:]}"]
    values += ["".join(chr(zero + int(digit)) for digit in CARD) for zero in (0x660, 0x966, 0xFF10, 0x1D7D8)]
    values += [CARD[:4] + mark + CARD[4:8] + mark + CARD[8:12] + mark + CARD[12:] for mark in "\xa0\u2011\u202f"]
    kinds, found = {"card", "iban", "secret"}, set()
    masker = Masker(kinds, b"k")
    for first, second, value in itertools.product(leads, leads, values):
        if find_sensitive(text := first + second + value, kinds):
            found.add(value)
            (chunk,) = split_request(otlp.traces([span(2, 1, "s", attributes={"text": text})]), Signal.TRACES).chunks
            masker.mask_chunk(chunk)
            assert read_spans(chunk.groups)[0].attributes["text"] != text
    assert found == set(values)


def test_with_no_key_a_placeholder_fits_too_many_values_to_give_one_away():
    assert len({placeholder("secret", f"{code:03}") for code in range(1000)}) == 10
    assert len({placeholder("card", f"453914{middle:06}6467") for middle in range(4000)}) == 260
    assert len({masked(f"536-90-{number}", "session.id", key=b"") for number in range(1000, 1060)}) == 60


@pytest.mark.parametrize(("kind", "cue", "value"), LABELLED, ids=range(len(LABELLED)))
def test_the_scan_of_the_bytes_misses_no_value_in_any_encoding(kind, cue, value):
    text, expected = f"{cue}{value}", f"{cue}{placeholder(kind, value, b'k')}"
    assert masked(text, kinds={kind}) == expected
    assert json.loads(json.loads(masked(json.dumps([json.dumps([text])]), kinds={kind}))[0]) == [expected]
    if text.isascii() and "\n" not in text:
        assert masked(f"/a?q={quote(text)}", kinds={kind}).endswith(placeholder(kind, value, b"k"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("password", "correct horse; battery"),
        ("db.password", 'ab"c\\d1'),
        ("newPassword", "john.doe1"),
        ("cvv", "737"),
        ("cardPin", 4821),
        ("pin", "482193"),
        ("x-api-key", "9f8e7d6c5b4a3928"),
        ("token", "9f8e7d6c5b4a3928"),
        ("http.request.header.cookie", "9f8e7d6c5b4a3928"),
        ("card_number", "4539148803436468"),
        ("passport_number", "C01X00T4789"),
    ],
)
def test_a_value_is_known_by_the_name_of_its_attribute_or_field(name, value):
    whole = masked(value, name, kinds=DEFAULT)
    assert re.fullmatch(r"\[\w+\]", whole)
    assert json.loads(masked(json.dumps({name: value, "n": 737}), kinds=DEFAULT)) == {name: whole, "n": 737}


def test_every_cookie_of_an_object_and_every_repeat_of_a_password_is_masked():
    cookies = {"theme": "dark", **{f"c{number}": f"9f8e7d6c5b4a392{number}" for number in range(5)}}
    sent = {"said": "Log in as postgres, tr0ub4dor.", "args": json.dumps({"password": "tr0ub4dor", "cookies": cookies})}
    kept = masked_attributes({**sent, "db.password": "postgres"})
    args = json.loads(kept["args"])
    assert kept["said"] == f"Log in as postgres, {args['password']}."
    assert not re.search("9f8e|tr0ub", kept["args"])
    assert args["cookies"]["theme"] == "dark"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"id": int(CARD), "orderId": CARD, "my_order_id": CARD, "created_at": int(CARD), "price": 737.5}),
        json.dumps([json.dumps({"tracking_number": CARD, "next_page_token": "9f8e7d6c5b4a3928"})]),
        json.dumps({"password": {"type": "string"}, "hint": {"password": "Enter your password"}, "pwd": "/home/app"}),
        json.dumps({"pin": 13, "cookies": ["chocolate-chip-with-oatmeal"], "authorization": "PA-2024-00017731"}),
        "login(user, password=password); token = get_token(v2); Bengaluru, PIN 560001; a spin 2024",
    ],
    ids=range(5),
)
def test_ordinary_ids_numbers_and_code_are_kept(text):
    assert masked(text, kinds=DEFAULT) == text


def test_a_chunk_with_nothing_to_mask_is_not_decoded(monkeypatch):
    monkeypatch.setattr(masking, "rewrite_chunk", None)
    sent = {"gen_ai.usage.input_tokens": 812, "text": '{"order": "A-104417", "at": 1735689600000, "key": "shipping"}'}
    assert masked_attributes(sent, kinds=DEFAULT) == sent


@pytest.mark.parametrize(
    ("text", "value"), [("PIN\xa0: 4821", "4821"), ("/x?sig: Xk29fjq8Lm3zPw7a", "Xk29fjq8Lm3zPw7a")]
)
def test_a_value_is_found_after_any_separator_that_its_label_allows(text, value):
    assert value not in masked(json.dumps({"note": "lorem ipsum " * 100 + text}), kinds=DEFAULT)


def test_a_text_that_is_sent_again_is_searched_once_and_masked_each_time(monkeypatch):
    search = Mock(wraps=text_masking.find_in_field)
    monkeypatch.setattr(text_masking, "find_in_field", search)
    masker, history = Masker(DEFAULT, b"k"), [f"Pay with {CARD}"]
    for turn in range(3):
        history.append(f"Step {turn}")
        sent = masker.mask_value(json.dumps(history), "gen_ai.input.messages", {})
        assert json.loads(sent) == [f"Pay with {placeholder('card', CARD, b'k')}", *history[1:]]
    assert [call.args[0] for call in search.call_args_list].count(history[0]) == 1


def masked_in_one_chunk(texts):
    spans = [span(2 + at, 1, "chat", attributes={"input": text}) for at, text in enumerate(texts)]
    (chunk,) = split_request(otlp.traces(spans), Signal.TRACES).chunks
    Masker(ALL_KINDS, b"k").mask_chunk(chunk)
    return [each.attributes["input"] for each in read_spans(chunk.groups)]


@given(
    st.lists(st.tuples(st.sampled_from([*VALUES, "", "}]", "},{"]), OTHER_TEXT), min_size=2, max_size=5),
    st.sampled_from([(",", ":"), (", ", ": ")]),
    st.data(),
)
def test_a_growing_history_is_masked_as_each_call_would_be_alone(said, separators, data):
    history = [{"content": f"{other} {value} "} for value, other in said]
    calls = [json.dumps(history[: at + 1], separators=separators) for at in range(len(history))]
    calls = [text[: data.draw(st.none() | st.integers(1, len(text)))] for text in calls]
    assert masked_in_one_chunk(calls) == [masked(text, "input") for text in calls]


def test_a_message_that_is_resent_in_one_request_is_read_once(monkeypatch):
    read = Mock(wraps=text_masking._is_json)
    monkeypatch.setattr(text_masking, "_is_json", read)
    history = [{"content": f"Step {turn}: pay with {CARD}"} for turn in range(4)]
    sent = masked_in_one_chunk([json.dumps(history[: at + 1]) for at in range(4)])
    assert json.loads(sent[-1]) == [{"content": f"Step {turn}: pay with {masked(CARD)}"} for turn in range(4)]
    assert sum(call.args[0].startswith("[") and "Step 0" in call.args[0] for call in read.call_args_list) == 1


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
        Masker(ALL_KINDS, b"k").mask_chunk(chunk)
    (kept,) = read_spans(spans.groups)
    assert CARD not in repr((kept, spans.groups))
    assert (kept.trace_id, kept.span_id, kept.parent_id) == (sent.trace_id, sent.span_id, sent.parent_id)
    assert read_logs(logs.groups)[0].body == {"a": [{"b": masked(CARD)}]}


def test_the_key_lasts_beside_sqlite_and_postgresql_needs_one_only_for_contacts(tmp_path, monkeypatch):
    first, again, other = (persistent_key(tmp_path / name, DEFAULT) for name in ("a.db", "a.db", "b.db"))
    assert first == again != other
    assert (tmp_path / "a.db.mask-key").stat().st_mode & 0o077 == 0
    assert persistent_key(None, DEFAULT) == b""
    with pytest.raises(InputError, match="TRACEGRADE_MASK_KEY"):
        persistent_key(None, ALL_KINDS)
    monkeypatch.setenv("TRACEGRADE_MASK_KEY", "short")
    with pytest.raises(InputError, match="at least 16"):
        persistent_key(None, DEFAULT)
