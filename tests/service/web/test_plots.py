import asyncio
import time

import pytest
from aiohttp.test_utils import make_mocked_request
from hypothesis import given
from hypothesis import strategies as st

from tracegrade.durations import HOUR
from tracegrade.regression.trends import TrendPoint, by_arrival
from tracegrade.service.web.pages.plots import plot
from tracegrade.service.web.pages.regression_pages import regression_page_routes
from tracegrade.store.behaviours import BEHAVIOURS
from tracegrade.store.regression_records import STEPS, TOKENS, TOOL, AgentKey, Drop, Level, Measure, Regression
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import Rollups
from tracegrade.store.score_queue import Behaviour, Observation, Scored
from tracegrade.text import percent_text

AGENT_KEY = AgentKey("shop", None, None)


def observed(at, good):
    behaviour = Behaviour(("verify",), 3, 100) if good else Behaviour((), 9, 900)
    return Observation(at, AGENT_KEY, None, "1", (Scored("judge", "1", 0.9 if good else 0.0, good),), behaviour)


@pytest.mark.parametrize(
    ("name", "measure", "levels"),
    [
        ("judge", Measure.PASS_RATE, [1, 0]),
        ("judge", Measure.MEAN_SCORE, [0.9, 0]),
        (f"{TOOL}verify", Measure.CALL_RATE, [1, 0]),
        (STEPS, Measure.STEPS, [3, 9]),
        (TOKENS, Measure.TOKENS, [100, 900]),
        ("another", Measure.PASS_RATE, []),
    ],
)
def test_each_measure_is_followed_in_order_of_arrival(name, measure, levels):
    points = by_arrival([observed(at, at < 10) for at in range(20)], name, measure, 16)
    assert [each.value for each in points] == pytest.approx(levels, rel=0.02)


@given(st.lists(st.floats(0, 1), min_size=1), st.floats(0, 1), st.floats(-9, 99), st.sampled_from(Measure))
def test_everything_lies_inside_the_plot(values, baseline, onset, measure):
    drawn = plot([TrendPoint(at, value, 1) for at, value in enumerate(values)], measure, baseline=baseline, onset=onset)
    places = [drawn.baseline_y, drawn.onset_x, *(place for dot in drawn.dots for place in (dot.x, dot.y))]
    assert all(0 <= place <= 100 for place in places)


def test_rounding_never_hides_a_failure():
    assert list(map(percent_text, (0, 1e-6, 0.5, 0.99999, 1))) == ["0%", "0.1%", "50.0%", "99.9%", "100%"]


def test_a_regression_is_plotted_by_the_hour_after_its_invocations_are_gone(database):
    start = time.time() // HOUR * HOUR - 5 * HOUR
    drop = Drop(
        measure=Measure.PASS_RATE,
        began_at=start + 3 * HOUR,
        detected_at=start + 4 * HOUR,
        before=Level(1, 0.9, 1, 3),
        after=Level(0, 0, 0.1, 2),
    )
    rollups, regression = Rollups(database), Regression(id="a1", agent_key=AGENT_KEY, evaluator="judge", drop=drop)
    with database.writing() as connection:
        rollups.add(connection, rollups.rows(observed(start + hour * HOUR, hour < 3) for hour in range(5)))
        RegressionStore(database).save_regressions(connection, [regression])
    [show] = [route.handler for route in regression_page_routes(database) if route.path == "/regressions/{id}"]
    page = asyncio.run(show(make_mocked_request("GET", "/regressions/a1", match_info={"id": "a1"}))).text
    assert 'class="onset" x1="62.5%"' in page
    assert (page.count("<circle"), page.count('<circle class="late"')) == (5, 2)


@pytest.mark.parametrize(
    ("measure", "said", "query"),
    [
        (Measure.LATENCY, "Time per invocation rose from 0.2 s to 0.9 s", "min_seconds=0.3"),
        (Measure.COST, "Cost per invocation rose from $0.20 to $0.90", "min_cost=0.26"),
        (Measure.UNFINISHED, "Unfinished turns rose from 20.0% to 90.0%", "partial=true"),
    ],
)
def test_a_change_in_behaviour_is_put_in_words_and_links_to_its_invocations(database, measure, said, query):
    drop = Drop(measure=measure, began_at=1, detected_at=2, before=Level(0.2, 0, 1, 90), after=Level(0.9, 0, 1, 90))
    regression = Regression(id="a1", agent_key=AGENT_KEY, evaluator=BEHAVIOURS[measure].watch, drop=drop)
    with database.writing() as connection:
        RegressionStore(database).save_regressions(connection, [regression])
    [show] = [route.handler for route in regression_page_routes(database) if route.path == "/regressions/{id}"]
    page = asyncio.run(show(make_mocked_request("GET", "/regressions/a1", match_info={"id": "a1"}))).text
    assert said in page
    assert f'{query}">See those affected' in page
