"""Scores from outside, from their intake to their invocation, its rates and its regressions."""

import asyncio
import json
import random

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from tests.support import otlp
from tests.support.otlp import in_trace, trace_id
from tests.support.pipeline import GRACE, IDLE, LATE, Pipeline, result_of
from tests.support.spans import EPOCH, agent, chat, log, says, span, span_id, user
from tests.support.traffic import priced_turn, priced_turns
from tracegrade.cli import main
from tracegrade.config import Config
from tracegrade.durations import DAY
from tracegrade.errors import InputError
from tracegrade.grading.configured import ConfiguredEvaluators
from tracegrade.grading.grader import Grader
from tracegrade.grading.plan import Plan
from tracegrade.grading.score_delivery import ScoreDelivery
from tracegrade.ingest.commit import Ingest
from tracegrade.ingest.otlp.chunks import Signal, split_request
from tracegrade.ingest.otlp.errors import OverloadedError
from tracegrade.ingest.sanitizer import Sanitizer
from tracegrade.ingest.scores import ScoreIntake
from tracegrade.metrics.tally import Tally
from tracegrade.regression.reader import ScoreQueueReader
from tracegrade.store.migrate import open_store
from tracegrade.store.outside_scores import MAX_NAMES, OutsideScores
from tracegrade.store.regressions import RegressionStore
from tracegrade.store.rollups import Rollups
from tracegrade.workflows.doctor.examination import examine
from tracegrade.workflows.forget.erasure import forget
from tracegrade.workflows.rescore.run import rescore

EVENT = "gen_ai.evaluation.result"


class Rated(Pipeline):
    """A pipeline that also takes scores and runs the detectors."""

    def __init__(self, database, **config):
        super().__init__(database, **config)
        self.now = EPOCH / 1e9 + 200
        grader = Grader(self.config)
        self.intake = ScoreIntake(database, self.config, grader.plan.names, Sanitizer(self.config, b"").mask)
        self.delivery = ScoreDelivery(database, self.config, grader.plan.names)
        self.reader = ScoreQueueReader(database, self.config, lambda: self.now, ConfiguredEvaluators(database, grader))

    def rate(self, trace, score, name="thumbs", **fields):
        assert self.post({"trace_id": trace and trace_id(trace), "name": name, "score": score, **fields}) == {}

    def post(self, *items):
        return self.intake.add(items, self.now)

    def send_events(self, *events, trace="a"):
        export = split_request(otlp.logs(events, trace and trace_id(trace)), Signal.LOGS)
        return self.intake.add_events(export.evaluations, self.now)

    def deliver(self):
        while committed := self.delivery.step(self.now):
            self.tallies.append(Tally.of(committed))

    def wait(self, seconds=GRACE):
        super().wait(seconds)
        self.deliver()
        while self.reader.step():
            pass
        return self.records()

    def scores(self, name="thumbs"):
        records = self.wait()
        return {each.invocation.id: result_of(each, name).score for each in records if name in each.rated}

    def sums(self):
        rollups = Rollups(self.database).read(DAY, 0, {"name": "thumbs"})
        return [(each.release, each.count, each.passed, each.total) for each in rollups]


@pytest.fixture
def sqlite(tmp_path):
    opened = open_store(f"sqlite:///{tmp_path / 'store.db'}")
    yield opened
    opened.close()


def invocation(trace, number=1):
    return trace_id(trace) + span_id(number)


def turn(name, later=0):
    spans = [agent(1, until=5, attributes={"gen_ai.conversation.id": "s"}), chat(2, 1, [user(name)], says("Done."))]
    return in_trace(name, spans, later=later)


def event(number=1, at=0, **values):
    attributes = {f"gen_ai.evaluation.{key.replace('_', '.')}": value for key, value in values.items()}
    return log(number, EVENT, at=at, attributes={"gen_ai.evaluation.name": "thumbs", **attributes})


def test_a_score_may_come_before_its_trace_or_days_after_and_a_retry_counts_once(database):
    pipeline = Rated(database)
    pipeline.rate("early", True)
    pipeline.send(priced_turn("late", version="1"))
    pipeline.wait(3 * DAY)
    [finding] = examine(database).findings
    assert (finding.code, trace_id("early") in finding.summary) == ("scores_unmatched", True)
    pipeline.send(priced_turn("early", version="2", later=3 * DAY))
    for _ in range(2):
        pipeline.rate(None, False, invocation_id=invocation("late"), reason="<b>No</b>")
        assert pipeline.scores() == {invocation("early"): 1, invocation("late"): 0}
    [failed] = pipeline.records(evaluator="thumbs", outcome="fail")
    assert result_of(failed, "thumbs").reason == "<b>No</b>"
    assert pipeline.counted_outcomes("thumbs") == {"pass": 1, "fail": 1}
    assert pipeline.sums() == [("1", 1, 0, 0), ("2", 1, 1, 1)]
    assert not examine(database).findings


def test_a_changed_score_replaces_the_old_one_and_raters_are_combined(database):
    pipeline = Rated(database)
    pipeline.send(priced_turn("a"))
    for rater, score, mean in [("x", 1, 1), ("x", 0, 0), ("y", 0.5, 0.25), ("x", 1, 0.75)]:
        pipeline.rate("a", score, id=rater)
        assert pipeline.scores() == {invocation("a"): mean}
        assert pipeline.sums() == [("1.0", 1, mean >= 0.5, mean)]
    assert pipeline.counted_outcomes("thumbs").total() == 1


def test_a_score_follows_its_invocation_to_a_new_id(database):
    pipeline = Rated(database)
    pipeline.send(in_trace("a", [chat(3, 2, [user("Hi")], says("Hello."))], service_version="1.0"))
    [partial] = pipeline.wait(IDLE)
    pipeline.rate(None, 1, invocation_id=partial.invocation.id)
    assert pipeline.scores() == {partial.invocation.id: 1} != {invocation("a"): 1}
    pipeline.send(in_trace("a", [agent(1), span(2, 1, until=50)], service_version="1.0"))
    assert pipeline.scores() == {invocation("a"): 1}
    pipeline.rate(None, 0, invocation_id=partial.invocation.id)
    assert pipeline.scores() == {invocation("a"): 0}
    assert pipeline.sums() == [("1.0", 1, 0, 0)]


def test_a_score_that_comes_during_a_rebuild_is_kept(database):
    pipeline = Rated(database)
    pipeline.send(in_trace("a", [agent(1, 9, local_root=True), chat(2, 1, [user("Hi")], says("Hello."))]))
    pipeline.rate("a", 0)
    assert pipeline.scores() == {invocation("a"): 0}
    pipeline.send(in_trace("a", [chat(3, 1, [user("Hi")], says("Hello again."))]))
    pipeline.now += GRACE
    claim = pipeline.processor.claim()
    batch = pipeline.processor.prepare(claim)
    pipeline.rate(None, 1, "solved", invocation_id=invocation("a"))
    pipeline.deliver()
    pipeline.processor.commit(claim, batch)
    [record] = pipeline.wait()
    assert record.invocation.final_response == "Hello again."
    assert (result_of(record, "thumbs").score, result_of(record, "solved").score) == (0, 1)
    assert pipeline.counted_outcomes("thumbs").total() == pipeline.counted_outcomes("solved").total() == 1


def test_a_conversations_score_goes_to_its_last_turn_and_a_change_finds_it_there(database):
    pipeline = Rated(database)
    pipeline.send(turn("first"))
    pipeline.wait()
    pipeline.rate(None, "up", session_id="s")
    pipeline.wait(4)
    pipeline.send(turn("second", later=100))
    pipeline.wait()
    assert pipeline.scores() == {invocation("second"): 1}
    pipeline.send(turn("third", later=220))
    pipeline.wait(60)
    pipeline.rate(None, "down", session_id="s")
    pipeline.wait()
    assert pipeline.scores() == {invocation("second"): 0}


def test_a_trace_means_the_answer_to_the_user_and_an_event_the_invocation_above_its_span(sqlite):
    pipeline = Rated(sqlite)
    remote = [agent(21, 3, "remote", at=3, until=4, local_root=True), chat(22, 21, [user("Fee?")], says("40"), at=3)]
    pipeline.send(priced_turn("a") + in_trace("a", remote, service_name="billing"))
    pipeline.rate("a", 1)
    assert pipeline.send_events(event(22, score_label="Fail"), event(21, score_value=0.5)) == []
    assert pipeline.scores() == {invocation("a"): 1, invocation("a", 21): 0.25}


def test_a_delayed_event_does_not_undo_a_later_one_and_our_own_are_not_read(sqlite):
    pipeline = Rated(sqlite)
    pipeline.send(priced_turn("a"))
    for each in (event(at=9, score_value=0), event(at=8, score_value=1)):
        pipeline.send_events(each)
        assert pipeline.scores() == {invocation("a"): 0}
    own = event(at=10, score_value=1)
    own.attributes["tracegrade.trigger"] = "sample"
    assert pipeline.send_events(own) == []
    assert pipeline.scores() == {invocation("a"): 0}
    assert "names no trace_id" in pipeline.send_events(event(score_value=1), trace="")[0]


@pytest.mark.parametrize(
    ("setting", "given", "score"),
    [
        ({"range": [1, 5]}, 4, 0.75),
        ({"range": [1, 5]}, "2", 0.25),
        ({"range": [1, 5]}, False, 0),
        ({"range": [-1, 1]}, -1, 0),
        ({"range": [1, 0]}, True, 0),
        ({"labels": {"Reopened": 0.2, True: 0.9}}, " reopened", 0.2),
        ({"labels": {"Reopened": 0.2, True: 0.9}}, "yes", 0.9),
        (None, "thumbs_down", 0),
    ],
)
def test_a_setting_maps_values_to_0_to_1(setting, given, score):
    assert Config.model_validate({"scores": {"s": setting}}).scores["s"].scaled("s", given) == score


def test_a_bad_item_is_refused_with_its_cause_and_spoils_no_other(sqlite):
    pipeline = Rated(sqlite)
    good = {"trace_id": trace_id("a").upper(), "name": "thumbs", "score": 0, "reason": "Card 4539 1488 0343 6467\0!"}
    faults = {
        "scores.thumbs.range": {"score": 4},
        "not from 0 to 1": {"score": "nan"},
        "scores.thumbs.labels": {"score": "meh"},
        "must be a number": {"score": None},
        "a configured evaluator": {"name": "grounding"},
        "tracegrade itself": {"name": "usual_tools"},
        "up to 64": {"name": "behaviour:steps"},
        "32 hex digits": {"trace_id": "abc"},
        "not all zeros": {"trace_id": "0" * 32},
        "names no trace_id": {"trace_id": None},
        "did you mean reason": {"reasons": "x"},
    }
    refused = pipeline.post(*({**good, **fault} for fault in faults.values()), 7, good)
    assert list(refused) == list(range(len(faults) + 1))
    assert [cause for index, cause in enumerate(faults) if cause not in refused[index]] == []
    pipeline.send(priced_turn("a"))
    reason = result_of(pipeline.wait()[0], "thumbs").reason
    assert (reason.startswith("Card "), "4539" in reason) == (True, False)


def test_names_are_bounded_unless_the_config_lists_them(database):
    pipeline = Rated(database, scores={"listed": None})
    names = [f"n{number}" for number in range(MAX_NAMES + 1)] + ["listed"]
    items = [{"trace_id": trace_id("a"), "name": name, "score": 1} for name in names]
    assert list(pipeline.post(*items)) == list(pipeline.post(*items)) == [MAX_NAMES]
    pipeline.now += 31 * DAY
    assert pipeline.post(items[MAX_NAMES]) == {}


def test_a_listed_score_may_have_an_objective_but_not_an_evaluators_name():
    config = Config.model_validate({"scores": {"thumbs": None}, "objectives": {"thumbs": {"target": 0.8}}})
    assert list(Plan(config).objectives()) == ["thumbs"]
    with pytest.raises(InputError, match="scores: the name 'grounding' belongs to a configured evaluator"):
        Plan(Config.model_validate({"scores": {"grounding": None}}))


def test_rescoring_keeps_scores_and_reports_no_change_in_them(sqlite):
    pipeline = Rated(sqlite)
    pipeline.send(priced_turn("a"))
    pipeline.rate("a", 0)
    config = Config.model_validate({"evaluators": {"grounding": {"threshold": 0.123}}})
    report = rescore(sqlite, config, pipeline.wait(), save=True, seed=False)
    assert (report.saved, report.changed) == (1, 0)
    assert pipeline.scores() == {invocation("a"): 0}


def test_waiting_scores_are_forgotten_and_expire(database):
    pipeline, queue = Rated(database), OutsideScores(database)
    pipeline.rate(None, 0, session_id="s")
    for name in "abcd":
        pipeline.rate(name, 0)
        pipeline.wait()
    forget(database, [bytes.fromhex(trace_id("d"))], "s")
    assert queue.count(tried=True) == 3
    assert [queue.expire(0, keep=3), queue.expire(0, keep=2), queue.expire(pipeline.now, keep=2)] == [0, 1, 2]


def test_a_turn_rated_low_is_exported_as_a_failure_and_forgotten_with_its_comment(sqlite, tmp_path):
    pipeline = Rated(sqlite)
    pipeline.send(priced_turn("a") + priced_turn("b", asked="And the other?"))
    pipeline.rate("a", 0, reason="Unhelpful")
    pipeline.wait()
    chosen = ["--evaluator", "thumbs", "--outcome", "fail", "--eval-set-id", "rated", "--out", str(tmp_path / "suite")]
    done = CliRunner().invoke(main, ["export", "--store", sqlite.name, *chosen])
    assert done.exit_code == 0, done.output
    written = "".join(each.read_text() for each in (tmp_path / "suite").rglob("*.json"))
    assert [text in written for text in ("what they asked for", "It costs $40", "the other")] == [True, False, False]
    forget(sqlite, [bytes.fromhex(trace_id("a"))])
    assert pipeline.scores() == {}


def test_scores_are_refused_for_a_retry_while_too_many_wait(sqlite):
    ingest, item = Ingest(sqlite, Config()), {"trace_id": trace_id("a"), "name": "thumbs", "score": 1}
    assert asyncio.run(ingest.accept_scores([item])) == {}
    ingest.scores_backlog = Config().limits.backlog_traces
    with pytest.raises(OverloadedError, match="scores is full"):
        asyncio.run(ingest.accept_scores([item]))


def test_events_in_a_trace_file_are_scored(tmp_path):
    root, *rest = priced_turn("a")
    (tmp_path / "a.pb").write_bytes(otlp.traces([replace(root, events=[event(score_value=0)]), *rest]))
    (tmp_path / "b.pb").write_bytes(otlp.logs([event(4, name="stars", score_value=0.9)], trace_id("a")))
    done = CliRunner().invoke(main, ["score", str(tmp_path), "--json"])
    scores = {each["evaluator"]: each["score"] for each in json.loads(done.stdout)["results"]}
    assert (scores["thumbs"], scores["stars"], done.stderr) == (0, 0.9, "")


@pytest.mark.parametrize("late", [False, True], ids=["at once", "days late and out of order"])
def test_a_release_that_only_feedback_can_tell_is_bad_is_the_suspect(sqlite, late):
    pipeline, chance, thumbs = Rated(sqlite, default_evaluators=False), random.Random(1), []
    began = {}
    for hour, version in enumerate("111111222333"):
        began.setdefault(version, pipeline.now)
        asked = (
            priced_turn((hour, n), version=version, asked=f"Price {hour}-{n}?", later=hour * LATE) for n in range(40)
        )
        pipeline.send([span for each in asked for span in each])
        liked = 0.5 if version == "2" else 0.95
        thumbs.append([((hour, n), chance.random() < liked) for n in range(40)])
        for each in () if late or version == "3" else thumbs.pop():
            pipeline.rate(*each)
        pipeline.wait(LATE)
    if late:  # Release 3 is serving by now. Each turn is rated up to three hours sooner than the next.
        pipeline.now += 8 * DAY
        pipeline.send(priced_turns("now", 5, wrong_every=9, version="3", later=pipeline.now - EPOCH / 1e9))
        order = sorted((each for some in thumbs[:9] for each in some), key=lambda e: e[0][0] + 3 * chance.random())
        for index, each in enumerate(order):
            pipeline.rate(*each)
            if index % 20 == 19:
                pipeline.wait()
    pipeline.wait(120)
    [found] = RegressionStore(sqlite).regressions()
    suspect = found.explanation.suspects[0]
    assert (found.evaluator, found.active, suspect.attribute, suspect.value) == ("thumbs", True, "version", "2")
    assert abs(found.drop.began_at - began["2"]) <= 2 * LATE
