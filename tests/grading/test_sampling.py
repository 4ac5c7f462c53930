import pytest

from tracegrade.config import Config
from tracegrade.grading.grader import Grader
from tracegrade_evals import Invocation

TRAFFIC = [Invocation(trace_id=f"{number:032x}") for number in range(2000)]


def grader(trace_rate=1.0, **entry):
    settings = {"traces": {"sample_rate": trace_rate}, "default_evaluators": False, "evaluators": {"tool_loops": entry}}
    return Grader(Config.model_validate(settings))


def sample(*args, **entry):
    chosen = grader(*args, **entry)
    return {each.trace_id for each in TRAFFIC if chosen.grade(each).results}


def test_samples_have_their_size_and_small_ones_nest_in_large_ones():
    tenth, half = sample(sample_rate=0.1), sample(0.5)
    assert (len(tenth), len(half)) == (pytest.approx(200, abs=45), pytest.approx(1000, abs=75))
    assert tenth < half
    assert sample(0.5, sample_rate=0.2) == tenth
    assert (len(sample(0.0)), len(sample(1.0))) == (0, 2000)


def test_a_conversation_is_sampled_whole():
    chosen = grader(0.5)
    sessions = [[Invocation(trace_id=f"{s}-{t}", session_id=str(s)) for t in range(5)] for s in range(30)]
    assert {sum(bool(chosen.grade(each).results) for each in turns) for turns in sessions} == {0, 5}


def test_where_needs_every_key_to_match_one_of_its_values():
    chosen = grader(where={"service": ["a", "b"], "environment": "unknown", "attributes": {"tier": "gold"}})
    gold = {"tier": "gold"}
    assert chosen.grade(Invocation(service="b", attributes=gold)).results
    assert not chosen.grade(Invocation(service="c", attributes=gold)).results
    assert not chosen.grade(Invocation(service="b", environment="prod", attributes=gold)).results
    assert not chosen.grade(Invocation(service="b")).results


def test_an_invocation_without_a_score_says_why():
    assert grader(0.0).grade(TRAFFIC[0]).unscored == "sampled_out"
    assert grader(where={"service": "other"}).grade(TRAFFIC[0]).unscored == "no_evaluator"
    assert grader(type="grounding").grade(TRAFFIC[0]).unscored == "skipped"
    assert grader(type="data_leak").grade(Invocation(user_text="Hi", final_response="Hello.")).unscored is None
