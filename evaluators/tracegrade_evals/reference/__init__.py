"""Evaluators that compare an invocation with what was expected."""

from tracegrade_evals.reference.alignment import align_calls, named_args
from tracegrade_evals.reference.call_comparison import FRAMEWORK_CALLS, HANDOFF_TOOL, compared_calls

__all__ = ["FRAMEWORK_CALLS", "HANDOFF_TOOL", "align_calls", "compared_calls", "named_args"]
