from functools import reduce

import pytest

from tracegrade_evals import Invocation, ToolCall, evaluate

DEEP = reduce(lambda inner, _: {"id": inner}, range(5000), "core")
HUGE = {"order_id": 10**5000}


@pytest.mark.parametrize("value", [DEEP, HUGE], ids=["deep", "huge"])
def test_the_default_evaluators_grade_values_that_python_cannot_print(value):
    calls = (ToolCall("cancel_order", value, value, error=True),) * 5
    results = evaluate(Invocation(user_text="Cancel it.", final_response="I have cancelled it.", tool_calls=calls))
    failures = {name: result.code for name, result in results.items() if result.failed}
    assert failures == {"tool_loops": "endless_retry", "tool_errors": "call_failed", "false_success": "claimed_action"}
