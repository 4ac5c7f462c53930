import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.workflows.compare.simulation import START, compared, conversations, period, share_worse, turn
from tracegrade.config.mutes import Mute
from tracegrade.durations import DAY
from tracegrade.store.failure_kinds import FailureKind
from tracegrade.store.mutes import StoredMute
from tracegrade.store.regression_records import COST, UNFINISHED
from tracegrade.store.sums import Sum, Sums
from tracegrade.workflows.compare.distributions import beta_quantile, t_quantile
from tracegrade.workflows.compare.report import Amount, Amounts
from tracegrade.workflows.compare.wording import sections


def turns(count, failing=0, length=1, name="grounding", first=1, also=None, **options):
    """The first `failing` fail, and each `length` in a row are one conversation."""
    return [turn(first + n // length, {name: n >= failing, **(also or {})}, **options) for n in range(count)]


def row(found, name="grounding"):
    return next(each for each in found.evaluators if each.evaluator == name)


@given(st.floats(1e-6, 0.05), st.floats(-1, 6), st.floats(0, 6), st.integers(1, 31))
def test_quantiles_agree_with_scipy(tail, a, b, freedom):
    assert beta_quantile(tail, 10**a, 10**b) == pytest.approx(stats.beta.ppf(tail, 10**a, 10**b), rel=1e-4)
    assert t_quantile(tail, freedom) == pytest.approx(stats.t.isf(tail, freedom), rel=1e-4)


@given(st.lists(st.tuples(st.integers(1, 300), st.floats(0, 1), st.integers(1, 30)), min_size=2, max_size=2))
def test_an_interval_agrees_with_its_verdict_and_is_no_narrower_than_for_independent_turns(sides):
    found = compared(*([period(turns(n, round(n * share), length))] for n, share, length in sides))
    each = row(found)
    assert -1 - 1e-9 <= each.low <= each.difference <= each.high <= 1 + 1e-9
    assert each.verdict == ("worse" if each.high < 0 else "better" if each.low > 0 else "not_yet_known")
    variance = sum(side.pass_rate * (1 - side.pass_rate) / side.count for side in (each.a, each.b))
    assert each.high - each.low >= min(1, 2 * 1.96 * variance**0.5)


def test_equal_releases_are_seldom_called_worse_and_a_real_drop_usually_is():
    assert share_worse(40, (30, 30), length=8, correlation=1) <= 0.025
    assert share_worse(10, (500, 500), (0.95, 0.8), length=2) >= 0.9


def test_five_conversations_of_twenty_identical_turns_are_five_observations():
    long = compared([period(turns(100, 0, 20))], [period(turns(100, 60, 20))])
    short = compared([period(turns(5, 0))], [period(turns(5, 3))])
    assert long.verdict == "not_yet_known"
    assert (row(long).low, row(long).high) == pytest.approx((row(short).low, row(short).high), abs=0.02)
    assert "only about 5 conversations" in long.notes[0]
    assert compared([period(turns(100))], [period(turns(100, 60))]).verdict == "worse"


def test_all_against_none_is_worse_and_all_against_all_is_no_certainty():
    assert compared([period(turns(20))], [period(turns(20, 20))]).verdict == "worse"
    same = row(compared([period(turns(50))], [period(turns(50))]))
    assert same.low < -0.05 < 0.05 < same.high


def test_one_failure_in_a_small_canary_is_not_worse():
    assert compared([period(turns(3000, 30))], [period(turns(10, 1))]).verdict == "not_yet_known"


def test_one_conversation_decides_nothing_and_says_why():
    found = compared([period(turns(200))], [period(turns(200, 200, 200))])
    assert found.verdict == "not_yet_known"
    assert "B's 200 turns seem to be one conversation" in found.notes[0]


def test_rollups_without_groups_get_wider_intervals_and_no_invented_figures():
    a, b = period(turns(1000, 50)), period(turns(1000, 400))
    old = [[each._replace(sums=Sums(each.sums.measures), groups={})] for each in (a, b)]
    new, found = compared([a], [b]), compared(*old)
    assert found.verdict == "worse"
    assert row(found).high - row(found).low > 2 * (row(new).high - row(new).low)
    assert (found.no_failure.a.pass_rate, found.latency.a.p50, found.failures) == (None, None, [])
    assert "before version 0.2.0" in found.notes[0]
    assert compared([*old[0], a], [b]).verdict == compared(old[0], [b]).verdict == "worse"


@pytest.mark.parametrize(
    ("b_failures", "totals", "verdict"), [((0, 360), "worse", "better"), ((270, 90), "better", "worse")]
)
def test_a_different_mix_of_agents_does_not_reverse_the_verdict(b_failures, totals, verdict):
    few, many = 300, 900
    sizes = (many, few) if totals == "worse" else (few, many)
    a = [period(turns(sizes[0], sizes[0] // 10), "easy"), period(turns(sizes[1], sizes[1] * 6 // 10), "hard")]
    failures = b_failures if totals == "worse" else (225, 210)
    b = [period(turns(sizes[1], failures[0]), "easy"), period(turns(sizes[0], failures[1]), "hard")]
    found = compared(a, b)
    each = row(found)
    assert (each.difference < 0) == (totals == "worse")
    assert found.verdict == each.verdict == verdict
    assert (each.like_for_like.high < 0) if verdict == "worse" else (each.like_for_like.low > 0)
    assert sections(found)["Quality"][1].figures[1:] == (each.like_for_like.low, each.like_for_like.high)
    assert [each.what for each in found.traffic] == ["agents"]
    assert any("totals alone" in note for note in found.notes)


def test_a_canary_in_an_environment_of_its_own_is_still_compared():
    found = compared([period(turns(300, 9), environment="live")], [period(turns(300, 90), environment="canary")])
    assert (found.verdict, [each.what for each in found.traffic]) == ("worse", ["environments"])


def test_agents_that_only_b_has_are_pointed_out():
    found = compared([period(turns(300, 9))], [period(turns(300, 9)), period(turns(300, 200), "new")])
    assert found.verdict == "not_yet_known"
    assert any("No verdict covers 300 turns of B" in note for note in found.notes)
    assert "No agent ran on both" in compared([period(turns(300))], [period(turns(300), "new")]).notes[0]


def test_kinds_of_request_differ_only_beyond_chance_and_after_they_are_learned():
    def side(*counts, start=START):
        return [period([t for k, n in enumerate(counts) for t in turns(n, topic=k, first=k * 9999 + 1)], start=start)]

    def differences(a, b):
        return [each.what for each in compared(a, b).traffic]

    assert differences(side(0, 300, 100), side(0, 100, 300)) == ["kinds"]
    assert differences(side(0, 6, 4), side(0, 4, 6)) == []
    assert differences(side(0, 5200, 4800), side(0, 4800, 5200)) == []
    assert differences(side(300, 100, 100), side(0, 250, 250, start=START + DAY)) == ["time"]
    assert differences(side(0, 250, 250), side(300, 100, 100, start=START + DAY)) == ["kinds", "time"]


def test_an_evaluator_that_one_side_lacks_is_no_evidence():
    found = compared([period(turns(300, name="other"))], [period(turns(300, 150, also={"other": True}))])
    assert found.verdict == "not_yet_known"
    assert row(found).verdict == found.no_failure.verdict == "not_compared"
    assert (row(found).a.pass_rate, row(found).difference) == (None, None)
    assert [each.status for each in found.failures] == ["too_few"]


def test_only_scores_of_the_same_version_are_compared():
    old, new = period(turns(900)), period(turns(300, 150, version="2"))
    changed = compared([old], [new])
    assert changed.verdict == "not_yet_known"
    assert row(changed).verdict == changed.no_failure.verdict == "not_compared"
    partly = row(compared([old, period(turns(300, 150, version="2"))], [new]))
    assert (partly.verdict, partly.like_for_like.difference) == ("not_yet_known", 0)
    assert partly.difference == pytest.approx(-0.375)


def test_a_mute_spoils_the_comparison_only_if_traces_had_expired_before_it():
    a, b = [period(turns(300, 150))], [period(turns(300), start=START + 10 * DAY)]
    mutes = [StoredMute(Mute(evaluator="grounding", code="wrong"), True, False, True, START + 9 * DAY)]
    assert row(compared(a, b, mutes, 7 * DAY)).verdict == "not_compared"
    assert row(compared(a, b, mutes, 30 * DAY)).verdict == "better"


def test_a_kind_of_failure_is_new_only_if_a_would_have_shown_it():
    b = [period(turns(200, 10, code="fresh"))]
    found = compared([period(turns(400, 20))], b).failures
    assert [(each.code, each.status, each.expected) for each in found] == [("fresh", "new", 20), ("wrong", "gone", 10)]
    assert [each.status for each in compared([period(turns(20))], b).failures] == ["too_few"]


def test_a_margin_ignores_a_small_drop_and_lets_equal_releases_pass():
    a, b = [period(turns(5000, 250))], [period(turns(5000, 450))]
    assert [compared(a, b, margin=points).verdict for points in (0, 4, 8)] == ["worse", "not_yet_known", "no_worse"]
    assert [compared(a, a, margin=points).verdict for points in (0, 3)] == ["not_yet_known", "no_worse"]


def test_latency_and_cost_decide_only_when_asked():
    def side(seconds, dollars, priced=1):
        own = period(turns(400, seconds=seconds))
        counts = [round(count * priced) for count in own.groups["grounding"][0]]
        own.groups[COST] = counts, [count * dollars for count in counts]
        own.sums.measures[COST] = Sum(sum(counts), sum(counts), sum(counts) * dollars)
        return [own]

    a, b = side(1, 0.01), side(2, 0.012)
    found = compared(a, b)
    assert (found.verdict, found.latency.p95.verdict, found.cost.verdict) == ("not_yet_known", "worse", "worse")
    assert compared(a, b, fail_on="latency").verdict == compared(a, b, fail_on="cost").verdict == "worse"
    assert compared(a, b, fail_on="cost", rise_margin=25, margin=5).verdict == "no_worse"
    same = compared(a, side(1, 0.01), fail_on="cost,latency")
    assert (same.verdict, same.cost.verdict) == ("not_yet_known", "unchanged")
    few = compared(a, [period(turns(30, seconds=2))]).latency.p95
    assert (few.verdict, few.high) == ("worse", None)
    partly = compared(a, side(1, 0.001, priced=0.5), fail_on="cost", margin=5)
    assert (partly.verdict, partly.cost.verdict) == ("not_yet_known", "not_compared")


def test_unfinished_turns_count_though_they_name_no_agent():
    rng = random.Random(1)
    a, b = ([period(conversations(rng, 300, {"grounding": 1}, length=1))] for _ in "ab")
    cut = [turn(n + 1, {}) for n in range(100)]
    for each in cut:
        each.behaviour, each.unfinished = None, ()
    found = compared(a, [*b, period(cut, agent=None)])
    assert period(cut).sums.measure(UNFINISHED).total == found.unfinished.b.total == 100
    assert found.summary == "B is worse than A: Unfinished turns."


def test_evaluators_that_fail_nothing_do_not_widen_the_intervals():
    quiet = {f"check_{n}": True for n in range(12)}
    alone, among = (compared([period(turns(60, 3, also=o))], [period(turns(60, 20, also=o))]) for o in ({}, quiet))
    assert among.verdict == "worse"
    assert (row(among).low, row(among).high) == (row(alone).low, row(alone).high)


def test_a_release_that_begins_to_call_a_failing_tool_is_worse():
    def calling(failing):
        own = period(turns(100, failing, name="tool_errors", also={"refusal": True}, tools=("get_fee",)))
        own.sums.failures = {FailureKind("tool_errors", "call_failed", "get_fee"): failing}
        return [own]

    assert compared([period(turns(100, name="refusal"))], calling(40)).verdict == "worse"
    ungraded = [period(turns(100, name="refusal", tools=("get_fee",)))]
    assert compared(ungraded, calling(40)).no_failure.verdict == "not_compared"


def test_a_better_release_that_is_slower_says_so():
    a, b = [period(turns(200, 80))], [period(turns(200, seconds=3))]
    assert compared(a, b).summary.endswith("fewer of its turns fail. B is slower, which this verdict leaves out.")
    assert "leaves out" not in compared(a, b, fail_on="latency").summary


def test_equal_amounts_show_no_rounding_error():
    found = compared([period(turns(50))], [period(turns(50))])
    found.cost = Amounts(
        a=Amount(1, 1, 0.006), b=Amount(1, 1, 0.006), difference=1e-18, low=0, high=0, verdict="unchanged"
    )
    line = sections(found)["Speed and cost"][-1]
    assert (line.difference, line.interval) == ("$0.00", "")
