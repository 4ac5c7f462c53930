import weakref

from tracegrade_evals import Analysis, Grounding, Invocation, Score, ToolCall, Turn, evaluate
from tracegrade_evals.analysis.turn import earlier_turns, once


@once
def letters(analysis):
    return set(analysis.turn.user_text)


def test_work_is_done_once_for_an_analysis_and_ends_with_it():
    invocation = Invocation(user_text="b")
    analysis = Analysis(invocation)
    found = weakref.ref(letters(analysis))
    assert letters(analysis) is found() == {"b"}
    del analysis
    assert found() is None
    assert vars(invocation) == vars(Invocation(user_text="b"))


def test_work_on_an_earlier_turn_serves_later_invocations_and_ends_with_the_turn():
    earlier = Turn(user_text="a")
    found = weakref.ref(letters(*earlier_turns(Analysis(Invocation(history=(earlier,))))))
    assert letters(*earlier_turns(Analysis(Invocation(history=(earlier,))))) is found() == {"a"}
    del earlier
    assert found() is None


def test_a_subclass_of_a_built_in_evaluator_keeps_its_own_evaluate():
    class Halved(Grounding):
        def evaluate(self, invocation):
            return Score(super().evaluate(invocation).value / 2)

    invocation = Invocation(user_text="Total?", tool_calls=(ToolCall("total", {}, 42),), final_response="42")
    results = evaluate(invocation, [Grounding, Halved])
    assert (results["grounding"].score, results["halved"].score) == (1, 0.5)
