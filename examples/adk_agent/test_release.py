"""The gate inside pytest: `pytest examples/adk_agent/test_release.py`."""

from pathlib import Path

from tracegrade.gate import gate
from tracegrade_evals import Case, Reference, ToolCall

from .ask import ask

HERE = Path(__file__).parent


def test_the_release_suite():
    gate(HERE / "suite/release", agent=ask, config=HERE / "tracegrade.yaml").assert_passed()


def test_an_unknown_order_is_not_made_up():
    turn = Reference(
        user_text="I am customer C-2042. Where is order A-9999?",
        final_response="I could not find order A-9999.",
        tool_calls=(ToolCall("look_up_order", {"order_id": "A-9999"}),),
    )
    criteria = {"tool_trajectory_avg_score": {"match_type": "IN_ORDER"}, "response_match_score": 0.8}
    gate([Case("unknown_order", (turn,))], agent=ask, criteria=criteria, runs=3).assert_passed()
