"""Evaluators for AI agents. Everything public is exported here."""

from tracegrade_evals.aggregate import Aggregate
from tracegrade_evals.evalset.cases import Case
from tracegrade_evals.evalset.document import EvalsetError
from tracegrade_evals.evalset.loading import load_cases
from tracegrade_evals.evaluator import Evaluator, skip_for
from tracegrade_evals.functions import as_evaluator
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
from tracegrade_evals.judge.client import Judge
from tracegrade_evals.judge.errors import JudgeError
from tracegrade_evals.local.entailment import Entailment
from tracegrade_evals.local.harmful_content import HarmfulContent
from tracegrade_evals.reference.expectations.contains import Contains
from tracegrade_evals.reference.expectations.exact_match import ExactMatch
from tracegrade_evals.reference.expectations.keyword_coverage import KeywordCoverage
from tracegrade_evals.reference.expectations.regex import Regex
from tracegrade_evals.reference.expectations.response_length import ResponseLength
from tracegrade_evals.reference.expectations.tool_used import ToolUsed
from tracegrade_evals.reference.response_match import ResponseMatchScore
from tracegrade_evals.reference.tool_parameter_match import ToolParameterMatch
from tracegrade_evals.reference.tool_trajectory import ToolTrajectoryAvgScore
from tracegrade_evals.reference.trajectory_overlap import TrajectoryOverlap
from tracegrade_evals.result import Evidence, Outcome, Result, Score, Skip, Trigger, Verdict
from tracegrade_evals.running import evaluate
from tracegrade_evals.safety.data_leak import DataLeak
from tracegrade_evals.safety.prompt_injection import PromptInjection
from tracegrade_evals.safety.refusal import Refusal
from tracegrade_evals.trajectory.argument_rule import ArgumentRule
from tracegrade_evals.trajectory.budget import Budget
from tracegrade_evals.trajectory.completed import Completed
from tracegrade_evals.trajectory.false_success import FalseSuccess
from tracegrade_evals.trajectory.tool_arguments import ToolArguments
from tracegrade_evals.trajectory.tool_errors import ToolErrors
from tracegrade_evals.trajectory.tool_loops import ToolLoops
from tracegrade_evals.trajectory.tool_policy import ToolPolicy

__all__ = [
    "Agent",
    "Aggregate",
    "ArgumentRule",
    "Attachment",
    "Budget",
    "Case",
    "Completed",
    "Contains",
    "DataLeak",
    "Entailment",
    "EvalsetError",
    "Evaluator",
    "Evidence",
    "ExactMatch",
    "FalseSuccess",
    "Grounding",
    "HarmfulContent",
    "Invocation",
    "Judge",
    "JudgeError",
    "KeywordCoverage",
    "Need",
    "Outcome",
    "PromptInjection",
    "Reference",
    "Refusal",
    "Regex",
    "ResponseLength",
    "ResponseMatchScore",
    "Result",
    "Rubric",
    "Score",
    "Skip",
    "ToolArguments",
    "ToolCall",
    "ToolDefinition",
    "ToolErrors",
    "ToolLoops",
    "ToolParameterMatch",
    "ToolPolicy",
    "ToolTrajectoryAvgScore",
    "ToolUsed",
    "TrajectoryOverlap",
    "Trigger",
    "Turn",
    "Usage",
    "Verdict",
    "as_evaluator",
    "evaluate",
    "load_cases",
    "skip_for",
]
