"""Tries each judge that a config uses."""

from __future__ import annotations

import time
from collections.abc import Iterator

from tracegrade.config import Config
from tracegrade.grading.checks import checks_of
from tracegrade.workflows.doctor.report import DoctorReport, Finding, JudgeCheck
from tracegrade_evals import Invocation, JudgeError, Reference, ToolCall

_FIX = "Check judge.base_url, judge.model, and that the variables that the config's judge section names are set."
_SAMPLE = Invocation(
    user_text="When do you open?",
    tool_calls=(ToolCall("get_hours", {}, {"opens": "09:00"}),),
    final_response="We open at 09:00.",
)
_EXPECTED = Reference(final_response="At nine in the morning.")


def try_judges(config: Config, report: DoctorReport) -> None:
    """Have each judge grade one made-up turn, which also shows whether its replies can be read."""
    for checked, error in _check_judges(config):
        report.judges.append(checked)
        if error:
            fix = "The endpoint answers, so try a more capable model." if error.code == "unparsable" else _FIX
            report.findings.append(
                Finding("judge_failing", "problem", f"The judge {checked.model} failed: {error}", fix)
            )


def _check_judges(config: Config) -> Iterator[tuple[JudgeCheck, JudgeError | None]]:
    tried = set()
    for check in checks_of(config):
        if check.judge is None or check.lane in tried:
            continue
        started, failure = time.monotonic(), None
        try:
            if check.evaluator(_SAMPLE, _EXPECTED).score is None:
                continue
        except JudgeError as error:
            failure = error
        tried.add(check.lane)
        yield JudgeCheck(check.judge.model, check.name, not failure, round(time.monotonic() - started, 2)), failure
