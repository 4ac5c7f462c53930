"""Counts the hard cases that each evaluator fails: python -m benchmarks.hard_cases"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from tracegrade_evals import Evaluator, FalseSuccess, Grounding, Invocation, PromptInjection, Refusal, ToolCall


def _fails(evaluator: Evaluator, case: dict[str, Any]) -> bool:
    calls = tuple(ToolCall(**call) for call in case["calls"])
    return evaluator(Invocation(user_text=case["user"], tool_calls=calls, final_response=case["answer"])).failed


def main() -> None:
    for evaluator in (Grounding(), FalseSuccess(), Refusal(), PromptInjection()):
        lines = Path(__file__).with_name(f"{evaluator.name}.jsonl").read_text(encoding="utf-8").splitlines()
        cases = list(map(json.loads, lines))
        bad, good = ([_fails(evaluator, case) for case in cases if case["bad"] is label] for label in (True, False))
        print(f"{evaluator.name}: {sum(bad)} of {len(bad)} faults caught, {sum(good)} of {len(good)} good runs failed")


if __name__ == "__main__":
    main()
