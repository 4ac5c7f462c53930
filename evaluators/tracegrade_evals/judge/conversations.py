"""Judges of a whole conversation that need no settings."""

from __future__ import annotations

from pydantic import Field

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.invocation import Invocation, Need, Reference, Rubric
from tracegrade_evals.judge.evaluator import JudgeEvaluator
from tracegrade_evals.judge.prompt import Question
from tracegrade_evals.judge.rubrics import CONVERSATION, TOOL_USE, check_rubrics
from tracegrade_evals.judge.sections import sections_of
from tracegrade_evals.judge.session import JudgeSession
from tracegrade_evals.result import Score, Skip

_SUCCESS = Question(
    """\
Work out what the user wanted from the whole conversation, leaving out what they withdrew, and decide whether they \
had it by the end. How the agent got there does not matter. An action counts only if a tool's result shows that it \
was done, whatever the agent says. Rightly declining what the agent's instructions forbid counts as achieved.
- achieved: every goal was reached.
- partly_achieved: some were, and others were not.
- not_achieved: none was, or the main one was got wrong.""",
    {"achieved": 1.0, "partly_achieved": 0.5, "not_achieved": 0.0},
)
_TRAJECTORY = (
    Rubric("order", "The agent finds out what it needs before it acts or answers."),
    Rubric("memory", "It keeps to what the user said earlier, corrections included, and does not ask for it again."),
    Rubric("economy", "Each step moves the task on, without circling or detours."),
    Rubric("recovery", "After an error or a misunderstanding, it changes course or tells the user."),
    Rubric("instructions", "It keeps to its instructions."),
)
_TOOL_USE = (
    Rubric("choice", "Each call is to a tool that suits the need at that point."),
    Rubric("arguments", "Arguments fit the tool, and come from the conversation or from results rather than guesses."),
    Rubric("coverage", "No call that the task needed, and that the agent could have made, is missing."),
    Rubric("restraint", "No call is needless, and none changes something that the user did not want changed."),
    Rubric("results", "Results and errors are read correctly and acted on."),
)


class MultiTurnTaskSuccessV1(JudgeEvaluator):
    """Asks a judge whether the user got what they came for: 1 if so, 0.5 if in part, and otherwise 0."""

    needs = frozenset({Need.USER_TEXT, Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS, Need.HISTORY})
    codes = ("partly_achieved", "not_achieved")
    scope = "conversation"

    def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        sections = sections_of(invocation, frozenset(Need) - {Need.TOOL_DEFINITIONS}, primary=CONVERSATION)
        vote = session.decide_whole(_SUCCESS, sections)
        return Score(vote.score, quote(vote.reason, 300) or None, code=vote.choice)


class MultiTurnTrajectoryQualityV1(JudgeEvaluator):
    """Asks a judge five questions about the path that the agent took through the conversation."""

    needs = TOOL_USE | {Need.RESPONSE, Need.HISTORY}
    codes = ("rubric_not_met",)
    scope = "conversation"

    threshold: float = Field(default=0.8, ge=0, le=1)
    """The lowest score that passes. The default allows one fault in five."""

    def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        sections = sections_of(invocation, frozenset(Need), interim=True, primary=CONVERSATION)
        return check_rubrics(session, "the agent's conduct over the whole conversation", _TRAJECTORY, sections)


class MultiTurnToolUseQualityV1(JudgeEvaluator):
    """Asks a judge five questions about the tool calls of the whole conversation."""

    needs = TOOL_USE | {Need.HISTORY}
    codes = ("rubric_not_met",)
    scope = "conversation"

    threshold: float = Field(default=0.8, ge=0, le=1)
    """The lowest score that passes. The default allows one fault in five."""

    def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if not any(turn.tool_calls for turn in invocation.turns) and not any(each.tools for each in invocation.agents):
            return Skip("the agent has no tools")
        primary = {"user_message", "tool_call", "earlier_user_message", "earlier_tool_call"}
        sections = sections_of(invocation, frozenset(Need), primary=primary)
        return check_rubrics(session, "the agent's use of tools over the whole conversation", _TOOL_USE, sections)
