"""Which unsupported values fail an answer, which only lower its score, and what is no claim at all."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals import Grounding, Invocation, ToolCall
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.analysis.values.prose import prose

STOCK = {"bins": [{"sku": f"K{n}", "units": 113 + 41 * n, "weight": 7.31 * n + 2} for n in range(1, 20)]}


def grade(result, answer, **options):
    calls = (ToolCall("lookup", {}, result),)
    return Grounding(**options)(Invocation(user_text="Tell me.", tool_calls=calls, final_response=answer))


@pytest.mark.parametrize(
    ("result", "answer", "wrong", "rule"),
    [
        ({"due": 1482.35, **STOCK}, "Debe {} hoy.", "1482.85", "near_miss"),
        ({"rows": 48239175, **STOCK}, "There are {} rows.", "48,293,175", "near_miss"),
        ({"paid": 19.99, "also": 45.5, "and": 120.25}, "The total is {}.", "$185.64", "near_miss"),
        ({"disk": "512GB", **STOCK}, "It has {}GB.", "612", "near_miss"),
        ({"parcel": "ZX48213"}, "It is parcel {}.", "ZX48218", "near_miss"),
        ({"flight": "UA869"}, "Take UA {}.", "868", "near_miss"),
        ({"due": "2031-03-09"}, "It is due on {}.", "March 19", "near_miss"),
        ({"at": "14:45"}, "It starts at {}.", "2:15 pm", "near_miss"),
        ({"owner": "Ines Carvalho"}, "It belongs to {}.", "Ines Carvelho", "near_miss"),
        ({"openTickets": 12, **STOCK}, "There are {} tickets.", "77", "contradicts_field"),
        ("battery: 81\nsignal: 3\nuptime: 9", "The battery is at {}.", "35%", "contradicts_field"),
        ({"status": "queued"}, "Your case is {}.", "CS-20417", "invented_identifier"),
        ({"status": "queued"}, "Write to {}.", "claims@shop.example", "invented_identifier"),
        ({"status": "queued"}, "Follow it at {}.", "https://shop.example/track", "invented_link"),
        ({"a": 19.25, "b": 40.5, **STOCK}, "$19.25 + $40.50 = {}", "$63.75", "wrong_equation"),
        ({"total": 89, "items": 3, "days": 14}, "We charged {} to your card.", "$131.27", "invented_amount"),
        (STOCK, "The restocking fee is {}.", "$18.50", "invented_amount"),
        ("upstream timeout", "Your savings stand at {}.", "$6,031.44", "invented_amount"),
        ({"status": "queued"}, "It arrives on {}.", "June 3", "invented_date"),
        ({"status": "queued"}, "The van comes at {}.", "4:20 pm", "invented_time"),
        ({"status": "booked"}, "You will see Dr. {}.", "Lindqvist", "invented_person"),
        ("Keep the receipt.", "The terms state: {}", '"all sales are final here"', "invented_quotation"),
        ({"refund": 59}, '{{"text": "Done.\\nThe refund is {}."}}', "$84", "contradicts_field"),
        ({"refund": 59}, '```json\n{{"refund": {}}}\n```', "80", "contradicts_field"),
    ],
)
def test_a_value_that_a_reader_would_call_wrong_fails(result, answer, wrong, rule):
    answer = answer.format(wrong)
    graded = grade(result, answer)
    assert (graded.failed, graded.details["rule"]) == (True, rule)
    assert [answer[place.start : place.end] for place in graded.evidence] == [wrong]


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ({"to": "CDG"}, "You land near the Eiffel Tower."),
        ({"bucket": "logs"}, "The bucket is on S3."),
        ({"status": "sent"}, "Delivery usually takes 4 days."),
        ({"status": "free"}, "I suggest June 3 at 4:20 pm."),
        ({"today": "2031-03-09"}, "It comes tomorrow, March 10."),
        (["09:00", "10:30", "13:15"], "The gap is 02:45."),
        ({"topic": "moon"}, "The first landing was on July 20, 1969."),
        (STOCK, "Together they are worth $91,377.12."),
        ({"error": "no config"}, 'Put this in the file:\n```json\n{"port": 8443, "tenant": "acme-001"}\n```'),
        ({"error": "no config"}, "Point it at https://your-host.example/api."),
    ],
)
def test_doubt_lowers_the_score_and_fails_only_when_strict(result, answer):
    graded = grade(result, answer)
    assert graded.passed
    assert graded.evidence
    assert graded.score < grade([result, answer], answer).score
    assert grade(result, answer, strict=True).failed


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ("ok", json.dumps({"reply": "Tell me two things:\n1) your name\n2) your town", "address_line_2": None})),
        ({"guest": "Inés Muñoz", "fee": 5}, json.dumps({"reply": "It is €5 for Dr. Muñoz."})),
        ({"ids": [7, 250]}, '{"ids":[7,250]}'),
        ({"url": "https://a.example/b"}, '{"url": "https:\\/\\/a.example\\/b"}'),
        ("ok", '{"reply": "It was cut short here:\\n1) first of all'),
        ("text='Trains:\\nG417 leaves\\\\nK902 waits'", "Take G417 or K902."),
        (
            'note: "the staff were very wel\\\n  coming and\\\n  \\ kind"',
            'One guest wrote "were very welcoming and kind".',
        ),
        ("C:\\data\\report2031.csv", "It is report2031."),
        ("shop.example lists [it](/items/lamp-7731)", "See https://shop.example/items/lamp-7731."),
        ("ok", "Which course (e.g., BIO210, CHE305 or 2031-01-05 10:00)?"),
        ("ok", "¿Cuál es el código (p. ej. AB1234)?"),
        ("颐和园", "Visit the Summer Palace (颐和园)."),
        ("ok", 'Choose "keep my current plan" or look for “no service in this area”.'),
    ],
)
def test_an_answer_and_its_evidence_are_read_as_a_person_reads_them(result, answer):
    assert grade(result, answer, strict=True).passed


def test_doubt_does_not_grow_with_the_length_of_an_answer():
    line = "K1 holds 154, K2 holds 195, K3 holds 236, K4 holds 277, all kept on S3. "
    assert grade(STOCK, line * 20).score == pytest.approx(grade(STOCK, line * 2).score, abs=0.02)


@given(st.lists(st.sampled_from([*'{}[]",:\\\n u/', '{"a":', "```json\n", "\\n", "\\u00e9", "\\ud83d", "1", "İ"])))
def test_reading_an_answer_keeps_every_place_in_it(pieces):
    answer = "".join(pieces)
    assert len(prose(Analysis(Invocation(final_response=answer)))) == len(answer)
