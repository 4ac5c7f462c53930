"""Evaluators for AI agents. Everything public is exported here."""

from tracegrade_evals.evaluator import Evaluator, skip_for
from tracegrade_evals.invocation import (
    Agent,
    Attachment,
    Invocation,
    Need,
    Reference,
    Rubric,
    ToolCall,
    ToolDefinition,
    Turn,
    Usage,
)
from tracegrade_evals.result import Evidence, Outcome, Result, Score, Skip, Trigger, Verdict

__all__ = [
    "Agent",
    "Attachment",
    "Evaluator",
    "Evidence",
    "Invocation",
    "Need",
    "Outcome",
    "Reference",
    "Result",
    "Rubric",
    "Score",
    "Skip",
    "ToolCall",
    "ToolDefinition",
    "Trigger",
    "Turn",
    "Usage",
    "Verdict",
    "skip_for",
]
