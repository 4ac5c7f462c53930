"""Values that an answer works out from its evidence."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals import Grounding, Invocation, ToolCall, Turn


def grade(result, answer, question="Tell me.", args=None, history=()):
    calls = (ToolCall("lookup", args or {}, result),)
    return Grounding(strict=True)(
        Invocation(user_text=question, tool_calls=calls, final_response=answer, history=history)
    )


@pytest.mark.parametrize(
    ("result", "answer", "right", "wrong"),
    [
        ({"duration_seconds": 8100}, "It took {}.", "2 hours 15 minutes", "2 hours 35 minutes"),
        ({"minutesActive": 197}, "You moved for {}.", "3h 17m", "3h 27m"),
        ({"stop": "PT1H30M"}, "It lasts {} minutes.", "90", "80"),
        ("took 2m30s", "It took {} seconds.", "150", "140"),
        ({"wait_min": 90}, "It lasts {} hours.", "1.5", "2"),
        ({"min_price": 90}, "It costs {}.", "$90", "1.5 hours"),
        ({"value": 12, "unit": "lb"}, "It weighs {} kg.", "5.4", "6.4"),
        ("KEEP_SECONDS = 604800", "It stays {} days.", "7", "8"),
        ({"temp_c": 20}, "It is {}°F.", "68", "72"),
        ("high of 86°F", "It is {} °C.", "30", "33"),
        ({"temp_c": -5}, "It is {}°F.", "23", "41"),
        ("low of -10°C", "It is {}°F.", "14", "50"),
        ("from 5-10°C", "It is up to {}°F.", "50", "14"),
        ({"temp_f": 14}, "It is {} °C.", "\u221210", "10"),
        ({"elapsed_s": 8130}, "It took {}.", "2h 15m 30s", "2h 15m 40s"),
        ({"elapsed_s": 8100}, "It took {}.", "2\u00a0hours 15\u00a0minutes", "2\u00a0hours 25\u00a0minutes"),
        ({"elapsed_s": 7200}, "It took {} hours.", "\u0662", "\u0663"),
        ({"flight": "1h 30m"}, "It lasts {} minutes.", "90", "80"),
        ("2 hours and 15 minutes", "It lasts {} minutes.", "135", "145"),
        ({"stop": "PT45M"}, "It lasts {} hours.", "0.75", "0.85"),
        ({"speed_km_h": 90}, "It makes {} mph.", "56", "66"),
        ({"minutes_per_day": 90}, "It takes {} hours.", "1.5", "2.5"),
        ({"night_count": 14}, "You stay {} weeks.", "2", "3"),
        ("draws 500 mW", "It draws {}.", "0.5 W", "500000 kW"),
        ("copies at 25 MBps", "That is {} Gbps.", "0.2", "0.025"),
        ({"distance_km": 42.2}, "That is {} miles.", "26.2", "28.2"),
        ({"size": 5_368_709_120}, "It takes {} GiB.", "5", "6"),
        ({"bytes": 2_600_000}, "It takes {} MB.", "2.6", "2.9"),
        ("limit: 6144Mi", "It may use {} GiB.", "6", "8"),
        ({"area_sqm": 70}, "It has {} sq ft.", "753", "853"),
        ({"milk": "475 ml"}, "Use {} cups.", "2", "3"),
        ({"value": "0.2371"}, "It answers in {} ms.", "237", "273"),
        ({"leaves": "22:40", "arrives": "06:10"}, "It takes {} hours.", "7.5", "8.5"),
        ({"opens": "09:00", "closes": "17:00"}, "It is open for {} hours.", "8", "16"),
        ("open from 9:00 to 5:00", "It is open for {} hours.", "8", "20"),
        ({"leaves": "9:15", "arrives": "11:45"}, "It takes {} hours.", "2.5", "9.5"),
        ({"opens": "06:00", "closes": "22:00"}, "It is open for {} hours.", "16", "15"),
        ("at 9:00, 10:30 and 14:00", "The wait is {} hours.", "5", "7"),
        ({"today": "2025-02-20", "due": "2025-03-04"}, "You have {} days.", "12", "14"),
        ({"sent": "2025-12-29", "transit_days": 5}, "It comes on {}.", "January 3", "January 4"),
        ({"starts": "14:20", "length_minutes": 50}, "It ends at {}.", "15:10", "15:20"),
        ("Date: Tue Mar  4 09:15:02 2025 +0100", "It was made on {}.", "2025-03-04", "2024-03-04"),
        ({"closed": "2025-06-30"}, "It closed in {}.", "Q2", "Q3"),
        ({"version": "2.14.1"}, "You run {}.", "v2.14.1", "v2.14.2"),
        ({"balance": 48_231.77}, "You have {}.", "$48,200", "$48,300"),
        ({"bill": 64.5, "service_pct": 18}, "You pay {}.", "$76.11", "$76.21"),
        ({"rate": 117, "nights": 6, "cleaning": 45}, "It comes to {}.", "€747", "€757"),
        ({"usd": 320, "rate": 83.417}, "You get {}.", "₹26,693", "₹26,963"),
        ({"north": 412, "south": 1377, "west": 96}, "There are {} in all.", "1,885", "1,858"),
        ({"passed": 431, "run": 468}, "So {} passed.", "92.1%", "94.1%"),
        ("Error: Too Many Requests", "It is an HTTP {} response.", "429", "409"),
        ("listening on port 8080", "Open {}.", "http://localhost:8080", "http://localhost:8081"),
        ({"format": "iso"}, "It uses ISO {} dates.", "8601", "8602"),
    ],
)
def test_a_derived_value_passes_and_a_near_one_fails(result, answer, right, wrong):
    assert grade(result, answer.format(right)).passed
    assert grade(result, answer.format(wrong)).failed


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ({"price_per_night": 120}, "You may stay 17 weeks."),
        ({"date": "2025-03-01", "price_per_day": 30}, "It comes on March 31."),
        ({"day": 14}, "It takes 2 weeks."),
        ({"at": "13:00", "start_hour": 7}, "It ends at 20:00."),
        ({"users": "120M"}, "It takes 2 hours."),
        ({"door": "locked"}, "Your door code is 423."),
        ({"network": "5G"}, "It weighs 0.18 oz."),
    ],
)
def test_a_value_that_only_looks_derived_fails(result, answer):
    assert grade(result, answer).failed


def test_a_calls_arguments_give_a_duration_but_no_amount():
    assert grade({"errors": 0}, "None in the last 15 minutes.", args={"window": "15m"}).passed
    assert grade({"errors": 0}, "I sent 15 kg.", args={"weight": "15 kg"}).failed


def test_a_measure_from_early_in_a_long_conversation_is_converted():
    history = tuple(Turn(user_text=f"Note {'x' * n}: it weighs {100 * n} kg.") for n in range(1, 61))
    assert grade("ok", "It weighs 661.4 lb.", history=history).passed
    assert grade("ok", "It weighs 671.4 lb.", history=history).failed


@pytest.mark.parametrize("result", [{"day": "9999-12-31", "days": 4}, {"at": "10:00", "hours": 10**39}])
def test_counting_past_the_calendars_end_fails_the_claim(result):
    assert grade(result, "It is due on May 5 at 11:30.").failed


@given(st.integers(61, 86_399))
def test_seconds_may_be_told_in_larger_units(seconds):
    assert grade({"elapsed_s": seconds}, f"It took {seconds // 60} minutes and {seconds % 60} seconds.").passed


@pytest.mark.parametrize("count", [3, 5, 7, 10])
def test_an_invented_amount_seldom_equals_a_calculation(count):
    rng = random.Random(count)
    passed = 0
    for _ in range(200):
        result = {field: rng.randint(2, 300) for field in "ijnopqruvx"[:count]}
        invented = rng.choice([n for n in range(20, 900) if n not in result.values()])
        passed += grade(result, f"It costs ${invented}.").passed
    assert passed <= 30
