"""Evaluators for AI agents. Everything public is exported here."""

from tracegrade_evals.evaluator import Evaluator, skip_for
from tracegrade_evals.hallucination.grounding import Grounding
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
from tracegrade_evals.safety.data_leak import DataLeak
from tracegrade_evals.trajectory.argument_rule import ArgumentRule
from tracegrade_evals.trajectory.tool_loops import ToolLoops
from tracegrade_evals.trajectory.tool_policy import ToolPolicy

__all__ = [
    "Agent",
    "ArgumentRule",
    "Attachment",
    "DataLeak",
    "Evaluator",
    "Evidence",
    "Grounding",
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
    "ToolLoops",
    "ToolPolicy",
    "Trigger",
    "Turn",
    "Usage",
    "Verdict",
    "skip_for",
]
