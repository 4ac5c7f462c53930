import time
from datetime import UTC, datetime

import pytest

from tests.workflows.compare.simulation import turn
from tracegrade.config import Config
from tracegrade.durations import DAY, HOUR
from tracegrade.errors import InputError
from tracegrade.store.regression_records import AgentKey
from tracegrade.store.rollups import Rollups
from tracegrade.workflows.compare.run import compare
from tracegrade.workflows.compare.selection import Question

ODD = '<b>"&|~^ %'


def iso(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat()


@pytest.fixture
def ask(database):
    """Compares over a turn in each hour of 20 days, of which the last 100 are a new release's."""
    now, rollups, turns = time.time(), Rollups(database), [turn(n + 1, {"grounding": True}) for n in range(480)]
    for age, each in enumerate(turns):
        each.at, each.agent_key = now - age * HOUR, AgentKey("shop", None, "orders")
        each.release, each.model = (ODD, "large") if age < 100 else (None, "small")
    rows = rollups.rows(turns)
    with database.writing() as connection:
        rollups.add(connection, rows)
        rollups.expire(connection, now)

    def asked(a, b, **options):
        return compare(database, Config(), Question(a=a, b=b, **options), now)

    asked.now = now
    return asked


def test_the_sides_are_taken_for_what_they_plainly_are(ask):
    for a, b, by in [("unknown", ODD, "release"), ("small", "large", "model")]:
        found = ask(a, b)
        assert (found.by, found.a.turns, found.b.turns) == (by, 380, 100)
    found = ask("14d..7d", "7d..")
    assert (found.by, found.a.turns, found.b.turns) == ("period", 167, 169)
    assert found.a.until == found.b.since
    assert ask("unknown", ODD, since=iso(ask.now - 110 * HOUR), until=iso(ask.now - 91 * HOUR)).b.turns == 9


def test_periods_that_meet_never_share_an_hour_and_hold_what_their_bounds_say(ask):
    for hours in [1, 7, 30, *range(305, 365, 4)]:
        cut = iso(ask.now - hours * HOUR)
        found = ask(f"..{cut}", f"{cut}..")
        times = [ask.now - age * HOUR for age in range(480)]
        assert found.a.until <= found.b.since
        assert found.a.turns == sum(each < found.a.until.timestamp() for each in times)
        assert found.b.turns == sum(each >= found.b.since.timestamp() for each in times)
        assert hours > 312 or found.a.turns + found.b.turns == 480


def test_a_question_that_cannot_be_answered_names_the_cause(ask):
    for a, b, options, cause in [
        ("unknown", "3.0", {}, f'no release "3.0" is known; the known ones are "{ODD}", "unknown"'),
        ("small", "huge", {}, 'no model "huge" is known; the known ones are "large", "small"'),
        ("small", "large", {"by": "release"}, 'no release "small"'),
        ("unknown", ODD, {"service": "shp"}, 'no service "shp" is known; the known ones are "shop"'),
        ("unknown", ODD, {"since": iso(ask.now - DAY)}, "had no traffic between since and until"),
        ("unknown", ODD, {"since": "1d", "until": "2d"}, "since must be before until"),
        (ODD, ODD, {}, "give two that differ"),
        (ODD, None, {}, "give both"),
        ("14d..", "7d..", {}, "overlap"),
        ("7d..14d", "7d..", {}, "earlier end first"),
        ("soon..7d", "7d..", {}, "is not a period"),
        ("14d", "7d..", {}, "is not a period"),
        ("90d..60d", "7d..", {}, "had no traffic"),
        ("0001-01-01..7d", "9999-12-31..", {}, "had no traffic"),
    ]:
        with pytest.raises(InputError) as raised:
            ask(a, b, **options)
        assert cause in str(raised.value)


def test_an_empty_store_says_so(database):
    with pytest.raises(InputError, match="nothing has been graded yet"):
        compare(database, Config(), Question(a="1", b="2"), time.time())
