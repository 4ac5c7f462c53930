"""An evaluator that loses time is paused for the agent that causes it."""

import contextvars
from types import SimpleNamespace

from tracegrade.config import Config
from tracegrade.grading import runner, time_limits
from tracegrade.grading.grader import Grader
from tracegrade.grading.time_limits import DeadlineExceeded, DeadlineTimer, Pauses
from tracegrade.heartbeat import on_heartbeat
from tracegrade_evals import Grounding, Invocation, Score, ToolLoops


def test_timeouts_on_one_agent_pause_the_evaluator_for_no_other(monkeypatch):
    def evaluate(_, analysis, reference):
        if analysis.invocation.service == "reports":
            raise DeadlineExceeded
        return original(_, analysis, reference)

    original = ToolLoops.call_with
    monkeypatch.setattr(ToolLoops, "call_with", evaluate)
    grader = Grader(Config())

    def code(service):
        results = grader.grade(Invocation(service=service, user_text="Hi", final_response="Hello.")).results
        return next(each.code for each in results if each.evaluator == "tool_loops")

    assert [code("reports") for _ in range(9)][::8] == ["timed_out", "suspended"]
    shop = grader.grade(Invocation(service="shop", user_text="Hi", final_response="Hello."))
    assert not [each for each in shop.results if each.outcome == "error"]


def test_turns_that_are_graded_together_are_each_timed_over_their_own_stages(monkeypatch):
    grader, clock = Grader(Config(evaluators={"grounding": {"timeout_seconds": 10}})), SimpleNamespace(now=0.0)

    def stages(_, analysis):
        for _ in range(3):
            clock.now += float(analysis.invocation.user_text)
            grader._timer._check()
            yield
        return Score(1.0)

    def codes(*seconds_a_stage):
        turns = [(Invocation(user_text=str(each), final_response="Hello."), ()) for each in seconds_a_stage]
        graded = [each for grades in grader.grade_all(turns) for each in grades.results]
        return [each.code for each in graded if each.evaluator == "grounding"]

    monkeypatch.setattr(Grounding, "_assess_in_stages", stages)
    for module in (runner, time_limits):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    assert codes(6) == [None]  # A first run has more time.
    assert codes(3, 4, 3, 3) == [None, "timed_out", None, None]
    assert grader._timer.deadline is None
    hanging = codes(*[4] * 40)
    assert 0 < hanging.count("timed_out") < 9 < hanging.count("suspended")


def test_turns_that_are_graded_together_send_a_heartbeat_every_few_runs(monkeypatch):
    events, original = [], ToolLoops.call_with
    monkeypatch.setattr(ToolLoops, "call_with", lambda *given: events.append("run") or original(*given))

    def grade():
        on_heartbeat(lambda: events.append("|"))
        Grader(Config()).grade_all([(Invocation(user_text="Hi", final_response="Hello."), ())] * 40)

    contextvars.copy_context().run(grade)
    assert events.count("run") == 40
    assert max(stretch.count("run") for stretch in "".join(events).split("|")) <= 10


def test_hanging_for_ever_new_agents_takes_half_the_time_and_spares_an_agent_that_works():
    now = wasted = 0.0
    pauses = Pauses(5, lambda: now)
    pauses.note("works", 0)
    while now < 20_000:
        agent = now
        assert not pauses.holds("works")
        if pauses.holds(agent):
            now += 1
        else:
            now, wasted = now + 5, wasted + 5
            pauses.note(agent, 5)
    assert 10_000 <= wasted <= 10_200
    assert len(pauses._own) == time_limits._MAX_AGENTS


def test_a_deadline_is_extended_once():
    timer = DeadlineTimer()
    timer.deadline, timer.extension = 0.0, lambda: 1e12
    timer._check()
    assert (timer.deadline, timer.extension) == (1e12, None)


def test_a_small_group_of_turns_reports_progress_between_evaluators():
    beats, in_a_worker = [], contextvars.copy_context()
    in_a_worker.run(on_heartbeat, lambda: beats.append(1))
    turns = [(Invocation(user_text="Hi", final_response="Hello."), ())] * 9
    grades = in_a_worker.run(Grader(Config()).grade_all, turns)
    assert len(beats) >= sum(len(each.results) for each in grades) // 10 > 0
