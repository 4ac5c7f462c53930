import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sensitive import BODY, PEM, VALUES
from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_sensitive, mask, quote


@pytest.mark.parametrize(("kind", "cue", "value"), VALUES, ids=range(len(VALUES)))
@pytest.mark.parametrize("after", ["", ".", " and so on", ")"])
def test_a_value_is_found_whole_and_masked(kind, cue, value, after):
    assert mask(f"Here:\n{cue}{value}{after}", ALL_KINDS) == f"Here:\n{cue}[{kind}]{after}"


@pytest.mark.parametrize(("kind", "cue", "value"), VALUES, ids=range(len(VALUES)))
def test_a_value_is_masked_inside_json_which_stays_valid(kind, cue, value):
    masked = mask(json.dumps({"note": f"Here:\n{cue}{value}\nBye"}, ensure_ascii=False), ALL_KINDS)
    assert json.loads(masked) == {"note": f"Here:\n{cue}[{kind}]\nBye"}


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://app:" + "s3cr3t@db.example/x", "postgres://app:[secret]@db.example/x"),
        ('{"password": "opensesame"}', '{"password": "[secret]"}'),
        ("4111 1111 1111 1111 123 12/29", "[card] [secret] 12/29"),
        ("4111111111111111,5555555555554444", "[card],[card]"),
        (PEM[:72], "[secret]"),
        ("4111111111111111 exp 12/29 737.", "[card] exp 12/29 [secret]."),
        ("/in?password=opensesame&user=ann", "/in?password=[secret]&user=ann"),
        ("?to=pwd%3Dhunter22%26card%3D4111+1111+1111+1111", "?to=pwd%3D[secret]%26card%3D[card]"),
        (
            "Set-Cookie: id=a3fWa9x2k; Path=/v1/account",
            "Set-Cookie: id=[secret]; Path=/v1/account",
        ),
        ("Your password: https://a.example/?token=9f8e7d6c5b4a", "Your password: https://a.example/?token=[secret]"),
    ],
    ids=range(10),
)
def test_only_the_value_is_masked(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111112",
        "1234567812345670",
        "0.4111111111111111",
        "txn_4111111111111111",
        "Your tracking number is 4111111111111111",
        "barcode 4222222222222",
        "steps of 4111 1111 1111 1111 2000 3000",
        "the card ending in 1111, **** **** **** 1111",
        "DE89 3704 0044 0532 0130 01",
        "000-12-3456, 666-12-3456, 912-34-5678, 536-00-8145",
        "part number 536-22-8145",
        "1-536-22-8145 and 536228145",
        "529.982.247-26",
        "sk-" + "x" * 40,
        "a task-based-approach-to-everything-we-do",
        "550e8400-e29b-41d4-a716-446655440000 da39a3ee5e6b4b0d3255bfef95601890afd80709",
        "Your password is case-sensitive. The password is incorrect! Password: 8-character minimum",
        "The password is SHA-256 hashed",
        'password = os.environ["DB_PASSWORD2"]; api_key="YOUR_API_KEY_123456"; password=${PASS_1}',
        "Reset your password: https://example.org/reset/123",
        "postgres://user:password@localhost:5432/db http://localhost:8080/a@b",
        "next_page_token=" + BODY,
        "It starts with -----BEGIN " + "PRIVATE KEY----- and a line break",
        "Call us on 2024-05-20 at 10:30, about 1 234 567 items @ 5.00",
    ],
)
def test_a_near_miss_is_left_alone(text):
    assert find_sensitive(text, ALL_KINDS) == []


def test_contacts_are_masked_only_on_request():
    assert mask("a@example.org") == "a@example.org"


def test_a_quotation_is_masked_before_it_is_truncated():
    assert quote("pay\n4111111111111111 today please", 14) == "pay [card] to…"


@given(st.text("0123456789", min_size=14, max_size=14))
def test_exactly_one_check_digit_makes_a_card_number(middle):
    assert sum(bool(find_sensitive(f"4{middle}{digit}")) for digit in range(10)) == 1


@given(st.lists(st.text(st.characters(), max_size=8) | st.sampled_from([f" {c}{v} " for _, c, v in VALUES])))
def test_findings_are_in_order_apart_and_inside_the_text(pieces):
    text = "".join(pieces)
    bounds = [bound for _, start, end in find_sensitive(text, ALL_KINDS) for bound in (start, end)]
    assert [0, *bounds, len(text)] == sorted([0, *bounds, len(text)])
