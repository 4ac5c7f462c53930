"""Evaluators for AI agents. Everything public is exported here."""

from tracegrade_evals.aggregate import Aggregate
from tracegrade_evals.analysis.turn import Analysis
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
    ModelUsage,
    Need,
    Reference,
    Rubric,
    ToolCall,
    ToolDefinition,
    Turn,
    Usage,
)
from tracegrade_evals.judge.answers import FinalResponseMatchV2, ResponseEvaluationScore
from tracegrade_evals.judge.client import Judge
from tracegrade_evals.judge.conversations import (
    MultiTurnTaskSuccessV1,
    MultiTurnToolUseQualityV1,
    MultiTurnTrajectoryQualityV1,
)
from tracegrade_evals.judge.custom import CustomJudge
from tracegrade_evals.judge.errors import JudgeError
from tracegrade_evals.judge.evaluator import JudgeEvaluator
from tracegrade_evals.judge.hallucinations import HallucinationsV1
from tracegrade_evals.judge.rubrics import (
    RubricBasedFinalResponseQualityV1,
    RubricBasedMultiTurnTrajectoryQualityV1,
    RubricBasedToolUseQualityV1,
)
from tracegrade_evals.judge.safety import SafetyV1
from tracegrade_evals.learned.evaluator import Learned
from tracegrade_evals.local.entailment import Entailment
from tracegrade_evals.local.harmful_content import HarmfulContent
from tracegrade_evals.reference.expectations.text import Contains, ExactMatch, Regex
from tracegrade_evals.reference.expectations.tool_used import ToolUsed
from tracegrade_evals.reference.expectations.words import KeywordCoverage, ResponseLength
from tracegrade_evals.reference.response_match import ResponseMatchScore
from tracegrade_evals.reference.tool_parameter_match import ToolParameterMatch
from tracegrade_evals.reference.tool_trajectory import ToolTrajectoryAvgScore, TrajectoryOverlap
from tracegrade_evals.result import Dismissal, Evidence, Outcome, Result, Score, Skip, Trigger, Verdict
from tracegrade_evals.running import evaluate
from tracegrade_evals.safety.data_leak import DataLeak
from tracegrade_evals.safety.prompt_injection import PromptInjection
from tracegrade_evals.safety.refusal import Refusal
from tracegrade_evals.tool_calls import succeeded, writes
from tracegrade_evals.tool_settings import ToolSetting, ToolSettings
from tracegrade_evals.trajectory.argument_rule import ArgumentRule
from tracegrade_evals.trajectory.budget import Budget
from tracegrade_evals.trajectory.completed import Completed
from tracegrade_evals.trajectory.false_success import FalseSuccess
from tracegrade_evals.trajectory.task_completion import TaskCompletion
from tracegrade_evals.trajectory.tool_arguments import ToolArguments
from tracegrade_evals.trajectory.tool_errors import ToolErrors
from tracegrade_evals.trajectory.tool_loops import ToolLoops
from tracegrade_evals.trajectory.tool_policy import ToolPolicy

__all__ = [
    "Agent",
    "Aggregate",
    "Analysis",
    "ArgumentRule",
    "Attachment",
    "Budget",
    "Case",
    "Completed",
    "Contains",
    "CustomJudge",
    "DataLeak",
    "Dismissal",
    "Entailment",
    "EvalsetError",
    "Evaluator",
    "Evidence",
    "ExactMatch",
    "FalseSuccess",
    "FinalResponseMatchV2",
    "Grounding",
    "HallucinationsV1",
    "HarmfulContent",
    "Invocation",
    "Judge",
    "JudgeError",
    "JudgeEvaluator",
    "KeywordCoverage",
    "Learned",
    "ModelUsage",
    "MultiTurnTaskSuccessV1",
    "MultiTurnToolUseQualityV1",
    "MultiTurnTrajectoryQualityV1",
    "Need",
    "Outcome",
    "PromptInjection",
    "Reference",
    "Refusal",
    "Regex",
    "ResponseEvaluationScore",
    "ResponseLength",
    "ResponseMatchScore",
    "Result",
    "Rubric",
    "RubricBasedFinalResponseQualityV1",
    "RubricBasedMultiTurnTrajectoryQualityV1",
    "RubricBasedToolUseQualityV1",
    "SafetyV1",
    "Score",
    "Skip",
    "TaskCompletion",
    "ToolArguments",
    "ToolCall",
    "ToolDefinition",
    "ToolErrors",
    "ToolLoops",
    "ToolParameterMatch",
    "ToolPolicy",
    "ToolSetting",
    "ToolSettings",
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
    "succeeded",
    "writes",
]
