"""From stored results to stored regressions, on both databases."""

import random
import time

import pytest

from tests.support.pipeline import Pipeline
from tests.support.programs import wait_for
from tests.support.traffic import priced_turn, priced_turns
from tracegrade.durations import DAY, HOUR
from tracegrade.metrics.regressions import RegressionGauges
from tracegrade.regression.monitors import Monitors
from tracegrade.regression.reader import ScoreQueueReader
from tracegrade.regression.report import regression_report
from tracegrade.regression.wording import title
from tracegrade.store import leases, score_queue
from tracegrade.store.database import StoreUnavailableError
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations
from tracegrade.store.leases import LEADER_LEASE_SECONDS, LeaderLease, Leadership
from tracegrade.store.regression_records import UNFINISHED, Ending
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import Rollups
from tracegrade.store.schema import duties, invocations
from tracegrade.store.search import search
from tracegrade.workflows.doctor.examination import examine

GROUNDING_ONLY = {"default_evaluators": False, "evaluators": {"grounding": {}}}


class Watched(Pipeline):
    def __init__(self, database, **config):
        super().__init__(database, **GROUNDING_ONLY, **config)
        self.regression_store = RegressionStore(database)
        self.reader = self.new_reader()

    def new_reader(self, **options):
        return ScoreQueueReader(self.database, self.config, clock=lambda: self.now, **options)

    def grade(self, spans):
        self.send(spans)
        self.now += 600
        while self.processor.step():
            pass

    def traffic(self, count, wrong_every, version):
        for _ in range(count // 50):
            self.grade(priced_turns(self.now, 50, wrong_every=wrong_every, version=version))
            self.reader.step()

    def daily(self):
        sums = {}
        for rollup in Rollups(self.database).read(DAY, 0, {"name": "grounding"}):
            count, passed = sums.get(rollup.release, (0, 0))
            sums[rollup.release] = count + rollup.count, passed + rollup.passed
        return sums


@pytest.fixture
def watched(database):
    return Watched(database)


def test_a_bad_release_is_named_across_a_restart_and_clears_on_recovery(watched):
    watched.traffic(150, 25, "1.0")
    assert watched.regression_store.regressions() == []
    watched.reader = watched.new_reader()
    watched.traffic(100, 2, "1.1")
    [regression] = watched.regression_store.regressions()
    assert (regression.active, regression.evaluator) == (True, "grounding")
    assert regression.drop.after.high < regression.drop.before.low
    suspect = regression.explanation.suspects[0]
    assert (suspect.attribute, suspect.value) == ("version", "1.1")

    watched.reader = watched.new_reader()
    watched.traffic(200, 25, "1.2")
    [ended] = watched.regression_store.regressions()
    assert (ended.id, ended.active) == (regression.id, False)
    assert watched.daily() == {"1.0": (150, 144), "1.1": (100, 50), "1.2": (200, 192)}
    assert score_queue.waiting(watched.database) == 0


def test_the_guilty_releases_are_named_after_hotfixes_and_after_their_traces_expire(watched):
    def explanation():
        [regression] = watched.regression_store.regressions()
        return [each.value for each in regression.explanation.suspects], regression.explanation.summary

    watched.traffic(150, 25, "1.0")
    watched.traffic(100, 2, "1.1")
    watched.traffic(50, 2, "1.2")
    began = "The change goes with version 1.1: 50.0% against 96.0% on 1.0."
    assert explanation() == (["1.1"], f"{began} Release 1.2 made no clear change, at 50.0%.")
    with watched.database.writing() as connection:
        connection.execute(invocations.delete())
    watched.traffic(50, 1, "1.3")
    suspects, summary = explanation()
    assert suspects == ["1.1", "1.3"]
    assert summary.startswith(f"{began} Version 1.3 made it worse, from 50.0% to 0.0%.")


def test_a_step_that_outlasts_the_lease_is_not_taken_over(watched, monkeypatch):
    take_changes, rival = Monitors.take_changes, LeaderLease(watched.database, "detect")

    def is_renewed():
        with watched.database.reading() as connection:
            return connection.execute(duties.select().where(duties.c.name == "detect")).one().until > watched.now

    def slowly(monitors, now):
        watched.now += 2 * LEADER_LEASE_SECONDS
        wait_for(is_renewed, what="the lease to be renewed")
        assert rival.claim(watched.now) is Leadership.NONE
        return take_changes(monitors, now)

    monkeypatch.setattr(leases, "_RENEW_SECONDS", 0.01)
    monkeypatch.setattr(Monitors, "take_changes", slowly)
    watched.grade(priced_turns("a", 5, wrong_every=5))
    assert watched.reader.step()
    assert score_queue.waiting(watched.database) == 0


def test_an_accepted_level_stays_quiet(watched):
    watched.traffic(150, 25, "1.0")
    watched.traffic(100, 2, "1.1")
    [regression] = watched.regression_store.regressions()
    with watched.database.writing() as connection:
        score_queue.post(connection, score_queue.Accept(regression.id))
    watched.traffic(100, 2, "1.1")
    assert [each.ending for each in watched.regression_store.regressions()] == [Ending.ACCEPTED]


def test_a_repeated_or_partial_trace_and_a_skip_are_no_scores(watched):
    whole = priced_turn("a", wrong=True)
    watched.grade(whole[1:])
    watched.grade(whole)
    watched.grade(whole)
    watched.grade([span for span in priced_turn("no content") if span.name.startswith("invoke")])
    watched.reader.step()
    assert watched.daily() == {"1.0": (1, 0)}


def test_a_failed_commit_reads_the_same_scores_again_and_counts_them_once(watched, monkeypatch):
    watched.grade(priced_turns("first", 10, wrong_every=5))
    watched.reader.step()
    [before] = watched.regression_store.statuses()
    watched.grade(priced_turns("more", 10, wrong_every=5))

    def fail(*_):
        raise StoreUnavailableError

    with monkeypatch.context() as patch:
        patch.setattr(Rollups, "add", fail)
        with pytest.raises(StoreUnavailableError):
            watched.reader.step()
    assert watched.regression_store.statuses() == [before]
    watched.reader.step()
    [after] = watched.regression_store.statuses()
    warmup = [next(w.warmup for w in each.watches if w.name == "grounding") for each in (before, after)]
    assert warmup[1] == pytest.approx(warmup[0] * 2)
    assert watched.daily() == {"1.0": (20, 16)}


def test_one_process_leads_and_one_that_stalled_cannot_commit(database):
    first, second = LeaderLease(database, "job"), LeaderLease(database, "job")
    assert (first.claim(0), second.claim(1), first.claim(2)) == (
        Leadership.ACQUIRED,
        Leadership.NONE,
        Leadership.RENEWED,
    )
    assert second.claim(LEADER_LEASE_SECONDS + 1) is Leadership.ACQUIRED
    with database.writing() as connection:
        assert (first.renew(connection, 20), second.renew(connection, 20)) == (False, True)
    second.release()
    assert first.claim(21) is Leadership.ACQUIRED


def test_readers_that_take_turns_share_one_view(watched):
    readers = [watched.new_reader(), watched.new_reader()]
    for turn in range(5):
        watched.reader = readers[turn % 2]
        watched.traffic(50, 25 if turn < 3 else 2, "1.0")
    assert len(watched.regression_store.regressions(active=True)) == 1


def test_a_service_with_endless_agent_names_leaves_room_for_others(database):
    watched = Watched(database, limits={"label_sets": 8})
    spans = [priced_turn(n, deployment_environment=f"pr-{n}") for n in range(20)]
    watched.grade([span for turn in spans for span in turn] + priced_turn("other", service_name="other"))
    watched.reader.step()
    services = [status.agent_key.service for status in watched.regression_store.statuses()]
    assert (len(services), services.count("other")) == (3, 1)


def test_a_busy_agent_takes_an_idle_place_at_once_and_what_is_left_is_reported(database):
    watched = Watched(database, limits={"label_sets": 8})
    watched.now = time.time()
    for name, count in (("a", 1), ("b", 1), ("busy", 6), ("rare", 1)):
        watched.send([span for n in range(count) for span in priced_turn(f"{name}{n}", deployment_environment=name)])
        watched.wait()
        watched.reader.step()
        watched.reader.release_lease()
        watched.reader = watched.new_reader()
    assert sorted(status.agent_key.environment for status in watched.regression_store.statuses()) == ["b", "busy"]
    [finding] = examine(database).findings
    assert (finding.code, finding.summary.endswith("(rare)"), "(a)" in finding.summary) == ("unwatched", True, False)
    gauges = RegressionGauges()
    gauges.show(watched.regression_store.all_statuses(), [])
    assert [sample.value for sample in list(gauges.collect())[-1].samples] == [1]


def test_turns_that_die_without_a_name_count_for_their_agent_until_their_roots_come(watched):
    watched.traffic(150, 25, "1.0")
    turns = [priced_turn(f"dies{n}", version="1.1") for n in range(40)]
    watched.grade([span for turn in turns for span in turn[1:]])
    watched.reader.step()
    [regression] = watched.regression_store.regressions()
    [status] = watched.regression_store.statuses()
    assert (regression.evaluator, regression.agent_key) == (UNFINISHED, status.agent_key)
    assert [(each.attribute, each.value) for each in regression.explanation.suspects][:1] == [("version", "1.1")]
    assert len(search(watched.database, Filter(partial=True), 100).records) == 40

    watched.grade([turn[0] for turn in turns])
    watched.reader.step()
    assert watched.regression_store.regressions(active=True) == []
    assert search(watched.database, Filter(partial=True), 100).records == []
    rollups = Rollups(watched.database).read(DAY, 0, {"name": UNFINISHED})
    assert (sum(each.count for each in rollups), sum(each.total for each in rollups)) == (190, 0)


def test_an_agent_that_loses_its_place_and_takes_another_at_once_is_still_stored(database):
    watched = Watched(database, limits={"label_sets": 8})
    for environments in ("ab", "ca"):
        for name in environments:
            watched.grade(priced_turn(watched.now, deployment_environment=name))
        watched.reader.step()
        watched.now += 2 * DAY
    assert sorted(status.agent_key.environment for status in watched.regression_store.statuses()) == ["a", "c"]


def test_daily_rollups_reach_back_a_year_and_hourly_ones_two_weeks(watched):
    watched.traffic(50, 25, "1.0")
    rollups = Rollups(watched.database)
    for days, kept in ((13, [True, True]), (353, [False, True]), (40, [False, False])):
        watched.now += days * DAY
        watched.reader.step()
        assert [bool(rollups.read(seconds, 0, {})) for seconds in (HOUR, DAY)] == kept


def test_a_kind_that_fell_behind_a_steady_rate_is_named_with_its_own_levels_and_examples(watched):
    def mix(easy, hard, hard_wrong_every):
        for _ in range(6):
            turns = [("What does the lamp cost?", n % 20 == 0) for n in range(easy)]
            turns += [("Explain the tax on my invoice", n % hard_wrong_every == 0) for n in range(hard)]
            random.Random(watched.now).shuffle(turns)
            traces = (
                priced_turn(f"{watched.now} {n}", wrong=wrong, asked=f"{asked} {watched.now + n:.0f}")
                for n, (asked, wrong) in enumerate(turns)
            )
            watched.grade([span for trace in traces for span in trace])
            watched.reader.step()

    mix(40, 40, 4)
    mix(60, 10, 1)
    [regression] = watched.regression_store.regressions()
    report = regression_report(regression)
    [kind] = report.kinds
    assert regression.explanation.kinds == {kind.id}
    assert "invoice" in kind.name
    assert (kind.before.value, kind.after.value) == pytest.approx((0.75, 0), abs=0.15)
    assert title(report).endswith(f'for requests like "{kind.name}"')
    assert report.summary.count("Requests like") == 1
    assert [(each.attribute, each.value) for each in report.suspects] == [("request", kind.name)]
    examples = Invocations(watched.database).with_ids(report.example_invocations).values()
    assert ["invoice" in each.invocation.user_text for each in examples] == [True] * 5
