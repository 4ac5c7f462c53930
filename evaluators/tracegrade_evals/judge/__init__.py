"""Evaluators that ask a model, and the client they ask through."""

from tracegrade_evals.judge.client import waiting_for_rate_limits
from tracegrade_evals.judge.evaluator import JudgeEvaluator
from tracegrade_evals.judge.usage import JudgeRequest, metering, reserving

__all__ = ["JudgeEvaluator", "JudgeRequest", "metering", "reserving", "waiting_for_rate_limits"]
