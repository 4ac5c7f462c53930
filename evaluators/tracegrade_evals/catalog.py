"""The built-in evaluators, by the name that the config uses."""

from __future__ import annotations

from tracegrade_evals.aggregate import Aggregate
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.hallucination.grounding import Grounding
from tracegrade_evals.judge.answers import FinalResponseMatchV2, ResponseEvaluationScore
from tracegrade_evals.judge.conversations import (
    MultiTurnTaskSuccessV1,
    MultiTurnToolUseQualityV1,
    MultiTurnTrajectoryQualityV1,
)
from tracegrade_evals.judge.custom import CustomJudge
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
from tracegrade_evals.safety.data_leak import DataLeak
from tracegrade_evals.safety.prompt_injection import PromptInjection
from tracegrade_evals.safety.refusal import Refusal
from tracegrade_evals.trajectory.budget import Budget
from tracegrade_evals.trajectory.completed import Completed
from tracegrade_evals.trajectory.false_success import FalseSuccess
from tracegrade_evals.trajectory.task_completion import TaskCompletion
from tracegrade_evals.trajectory.tool_arguments import ToolArguments
from tracegrade_evals.trajectory.tool_errors import ToolErrors
from tracegrade_evals.trajectory.tool_loops import ToolLoops
from tracegrade_evals.trajectory.tool_policy import ToolPolicy

ON_BY_DEFAULT: tuple[type[Evaluator], ...] = (
    Completed,
    TaskCompletion,
    ToolArguments,
    ToolLoops,
    ToolErrors,
    FalseSuccess,
    Grounding,
    DataLeak,
    PromptInjection,
    Refusal,
)
WITH_EVALSETS: tuple[type[Evaluator], ...] = (
    ToolTrajectoryAvgScore,
    ToolParameterMatch,
    TrajectoryOverlap,
    ResponseMatchScore,
)
WITH_JUDGE: tuple[type[Evaluator], ...] = (HallucinationsV1, SafetyV1)
_ON_REQUEST: tuple[type[Evaluator], ...] = (
    ToolPolicy,
    Budget,
    Learned,
    Entailment,
    HarmfulContent,
    Aggregate,
    Contains,
    ExactMatch,
    KeywordCoverage,
    Regex,
    ResponseLength,
    ToolUsed,
    FinalResponseMatchV2,
    ResponseEvaluationScore,
    MultiTurnTaskSuccessV1,
    MultiTurnToolUseQualityV1,
    MultiTurnTrajectoryQualityV1,
    CustomJudge,
    RubricBasedFinalResponseQualityV1,
    RubricBasedMultiTurnTrajectoryQualityV1,
    RubricBasedToolUseQualityV1,
)

BUILT_IN: dict[str, type[Evaluator]] = {
    kind.name: kind for kind in (*ON_BY_DEFAULT, *WITH_EVALSETS, *WITH_JUDGE, *_ON_REQUEST)
}
