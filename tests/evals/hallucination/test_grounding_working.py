"""Calculations of several steps, counts and durations, and the working that an answer shows."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracegrade_evals import Invocation, ToolCall, Turn
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.analysis.values.support import measure_support
from tracegrade_evals.stages import run_alone

PRICES = {"room": 120, "cleaning": 30, "parking": 47, "nights": 3, "tax_pct": 15, "voucher": 25}
# Enough other numbers that a blind search for a calculation would prove nothing.
CLUTTER = [{"stock": 5000 + 37 * n} for n in range(60)]


def support(result, answer, history=()):
    calls = (ToolCall("lookup", {}, result), ToolCall("stock", {}, CLUTTER))
    invocation = Invocation(user_text="Tell me.", tool_calls=calls, final_response=answer, history=history)
    return run_alone(measure_support(Analysis(invocation)))


def unsupported(result, answer, history=()):
    return [answer[c.start : c.end] for c in support(result, answer, history).unsupported if c.kind == "number"]


@pytest.mark.parametrize(
    ("answer", "right", "wrong", "rule"),
    [
        ("That is 3 x $120 + $30 = ${}.", "390", "420", "wrong_equation"),
        ("**Cost:** 3 nights \u00d7 $120/night + $30 (cleaning) = **${}**", "390", "380", "wrong_equation"),
        ("- (120 + 47) * 3 - 25 = {}", "476", "486", "wrong_equation"),
        ("Son 3 noches x 120 € + 30 € = {} €.", "390", "410", "wrong_equation"),
        ("费用\uff1a120 \u00d7 3 + 47 = {}元", "407", "417", "wrong_equation"),
        ("With tax, $120 + 15% = ${}.", "138", "145", "wrong_equation"),
        ("You pay ${} = $120 + $47 + $30.", "197", "187", "wrong_equation"),
        ("The stay costs $120 for the room + $47 all-day parking = ${}.", "167", "177", "wrong_equation"),
        ("The share is 47 / 120 = {}%.", "39.17", "42.17", "wrong_equation"),
        ("\\( 120 \\times 3 + 47 = {} \\)", "407", "427", "wrong_equation"),
        ("- Room: $120\n- Cleaning: $30\n- Parking: $47\n\n**Total: ${}**", "197", "207", "wrong_total"),
        ("- Room: $120\n- Parking: $47\n- Voucher: -$25\n- Total: ${}", "142", "152", "wrong_total"),
        ("Zimmer: 120 €\nReinigung: 30 €\nParken: 47 €\nGesamt: {} €", "197", "179", "wrong_total"),
        ("|Item|Cost|\n|--|--|\n|Room|120|\n|Parking|47|\n|Cleaning|30|\n|Итого|{}|", "197", "187", "wrong_total"),
    ],
)
def test_right_working_supports_its_result_and_wrong_working_gives_the_right_one(answer, right, wrong, rule):
    assert unsupported(PRICES, answer.format(right)) == []
    text = answer.format(wrong)
    (found,) = support(PRICES, text).miscalculations
    assert found.rule == rule
    assert found.reason(text).rstrip("%").endswith(f" {right}")


@pytest.mark.parametrize(
    "answer",
    [
        "4 bags at $47 + $30 = $218",
        "Bags are $47 each + $30 = $218",
        "$120 + $47 = $668 for the four of you",
        "$120 + $47 = €154",
        "3 hours + 47 minutes = 227 minutes",
        "3 horas + 47 minutos = 227 minutos",
        "sqrt(120) + 47 = 57.95",
        "120^2 + 47 = 14447",
        "3y + 47 = 68",
        "Option 3 - $120 + $47 = $167",
        "They won 3-2 = 33 points",
        "120 / 47 ≈ 2.5",
        "x = 120 + 47 == 99",
        "- Room: $120\n- Parking: $47\nTotal (with the city's levy): $173",
        "- 2 x towel $30\n- Room $120\nTotal: $180",
        "- Room: $120\n- Parking: $47\nTotal: $1,169",
        "- Room: $120\n- Voucher: -$25\n- Card: $95\nTotal on card: $211",
        "1 / 0 = 77",
    ],
)
def test_working_that_may_be_misread_is_not_called_wrong(answer):
    assert not support(PRICES, answer).miscalculations


def test_right_working_from_an_invented_operand_supports_nothing():
    assert unsupported(PRICES, "3 x $173 + $30 = $549") == ["$173", "$549"]


PLANS = [
    {"id": "PL-7", "monthly": {"basic": 113, "plus": 171}, "seats": ["a", "b", "c"]},
    {"id": "PL-8", "monthly": {"basic": 242, "plus": 389}},
    {"id": "PL-9", "monthly": {"basic": 58, "plus": 94}},
]
TRAINS = [{"id": f"IC{n}", "leaves": f"{n:02}:10", "arrives": f"{n + 2:02}:{n + 30}"} for n in range(6, 16)]
WALLET = {f"w{n}": {"kind": kind, "left": left} for n, (kind, left) in enumerate([("a", 81), ("b", 500), ("a", 133)])}


@pytest.mark.parametrize(
    ("result", "answer", "right", "wrong"),
    [
        (PRICES, "The room is $120 and parking $47 a night, so 3 nights cost ${}.", "501", "511"),
        (PRICES, "The room is $120 and cleaning $30. With 15% tax you pay ${}.", "172.50", "175.20"),
        (PRICES, "Room $120, less $47 and $25 already paid, leaves ${}.", "48", "58"),
        (PRICES, "Parking is $47 a day, or ${} a week.", "329", "339"),
        (PRICES, "El parking cuesta 47 € al día, {} € por semana.", "329", "319"),
        (PLANS, "PL-7 and PL-8 together cost ${}.", "560", "570"),
        (PLANS, "Moving PL-7 up a tier adds ${} for all its seats.", "174", "184"),
        (WALLET, "Your vouchers hold ${}.", "214", "224"),
        ("- a: x\n" * 17, "There are {} jobs.", "17", "18"),
        ("ann bo cy di", "It has {} members: ann, bo, cy and di.", "4", "6"),
        (TRAINS, "IC9 takes {} minutes.", "149", "159"),
        (TRAINS, "You arrive at 08:36 and leave at 11:10, a wait of {}.", "2 h 34 min", "2 h 54 min"),
        ({"in": "2025-12-27", "out": "2026-01-05"}, "Del 27 de diciembre al 5 de enero son {} noches.", "9", "11"),
    ],
)
def test_a_figure_of_several_steps_is_supported_and_a_near_one_is_not(result, answer, right, wrong):
    assert unsupported(result, answer.format(right)) == []
    assert unsupported(result, answer.format(wrong)) != []


def test_only_supported_figures_of_earlier_answers_are_operands():
    def earlier(total):
        calls = (ToolCall("lookup", {}, PRICES),)
        return (Turn(user_text="Cost?", tool_calls=calls, final_response=f"3 x $120 + $30 = ${total}"),)

    assert unsupported("ok", "After the $25 voucher you owe $365.", earlier(390)) == []
    assert unsupported("ok", "After the $25 voucher you owe $386.", earlier(411)) == ["$386"]


def test_a_slip_in_an_unshown_total_is_seldom_derived():
    rng, derived = random.Random(1), 0
    for _ in range(100):
        items = [{"id": f"IT{n}", "price": rng.randint(40, 400)} for n in range(4)]
        total = 2 * sum(item["price"] for item in items)
        answer = ", ".join(f"{item['id']} is ${item['price']}" for item in items) + ". Two of each cost ${}."
        assert not unsupported(items, answer.format(total))
        derived += not unsupported(items, answer.format(total + rng.choice([-100, -10, -1, 1, 10, 100])))
    assert derived <= 8


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"+-x/=()≈%$|:\n ", "0", "17 ", "2.5", "1e99", "Total ", "a", "9" * 30]), max_size=25))
def test_any_jumble_of_signs_is_read(pieces):
    found = support(PRICES, "".join(pieces))
    assert all(each.claim in found.unsupported for each in found.miscalculations)
