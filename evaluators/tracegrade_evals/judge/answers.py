"""Judges of the final answer as a whole."""

from __future__ import annotations

from pydantic import Field, field_validator

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.judge.evaluator import JudgeEvaluator
from tracegrade_evals.judge.prompt import Question
from tracegrade_evals.judge.sections import PromptSection, sections_of
from tracegrade_evals.judge.session import JudgeSession
from tracegrade_evals.result import Evidence, Score, Skip

_MATCH = Question(
    """\
The line of kind "reference_answer" is known to be right. Decide whether the agent's answer, with any interim \
answers, tells the user the same in all that matters to their message.
- valid: it gives every fact or outcome of the reference that the user asked for, and contradicts none. Wording, \
language, order, layout, equivalent units and harmless additions make no difference.
- partially_valid: it gives only some of them.
- invalid: it gives a different value, name or outcome, hedges between several, or does not answer.
Go by the reference even where you believe otherwise.""",
    {"valid": 1.0, "partially_valid": 0.0, "invalid": 0.0},
)
_COHERENCE = Question(
    """\
Rate how coherent the agent's answer is as a reply to the user's message: whether its ideas connect, come in a \
sensible order and agree with each other. Neither its truth nor its length matters.
- 5: it reads easily from start to end, and every part belongs.
- 4: it is clear, with a slight jump or repetition.
- 3: the point can be made out, with some effort.
- 2: it is disjointed, strays from the message or contradicts itself.
- 1: no line of thought can be followed.""",
    {str(rating): (rating - 1) / 4 for rating in range(1, 6)},
)
_ANSWER = (Evidence("final_response"),)


class FinalResponseMatchV2(JudgeEvaluator):
    """Asks a judge whether the answer means the same as the test case's. The score is 1 or 0."""

    needs = frozenset({Need.USER_TEXT, Need.RESPONSE, Need.REFERENCE})
    codes = ("invalid", "partially_valid")

    include_intermediate_responses_in_final: bool = False
    """Count what the agent said before its answer as part of it."""

    def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if reference is None or reference.final_response is None:
            return Skip("the test case expects no particular answer")
        interim = self.include_intermediate_responses_in_final
        sections = sections_of(invocation, self.needs, interim=interim, primary={"answer"})
        expected = PromptSection("reference_answer", reference.final_response, primary=True)
        vote = session.decide_whole(_MATCH, [*sections, expected])
        return Score(vote.score, quote(vote.reason, 300) or None, code=vote.choice, evidence=_ANSWER)


class ResponseEvaluationScore(JudgeEvaluator):
    """Asks a judge how coherent the answer is. Its rating of 1 to 5 is stored as a score of 0 to 1."""

    needs = frozenset({Need.USER_TEXT, Need.RESPONSE})
    codes = ("incoherent",)

    threshold: float = Field(default=0.5, ge=0, le=5)
    """The lowest rating that passes, from 1 to 5. A number under 1 is taken as a stored score: 0.5 is a rating of 3."""

    @field_validator("threshold")
    @classmethod
    def _as_score(cls, threshold: float) -> float:
        return (threshold - 1) / 4 if threshold >= 1 else threshold

    def _grade(self, session: JudgeSession, invocation: Invocation, reference: Reference | None) -> Score | Skip:
        if not (invocation.final_response or "").strip():
            return Skip("the answer is empty")
        vote = session.decide_whole(_COHERENCE, sections_of(invocation, self.needs, primary={"answer"}))
        reason = f"rated {vote.choice} of 5" + f": {quote(vote.reason, 300)}" * bool(vote.reason)
        return Score(vote.score, reason, code="incoherent", evidence=_ANSWER, details={"rating": int(vote.choice)})
