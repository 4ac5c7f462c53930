"""The evaluator interface."""

from __future__ import annotations

import asyncio
import hashlib
import inspect
import json
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, SupportsFloat

from pydantic import BaseModel, ConfigDict, Field

from tracegrade_evals.analysis.evidence import has_sources, missing_evidence, was_sent_files
from tracegrade_evals.analysis.text.words import snake_case
from tracegrade_evals.analysis.turn import Analysis
from tracegrade_evals.invocation import Invocation, Need, Reference
from tracegrade_evals.result import Outcome, Result, Score, Skip, Verdict
from tracegrade_evals.stages import Stages, run_alone
from tracegrade_evals.tool_settings import ToolSettings

_NEED_NAMES = {
    Need.USER_TEXT: "the user's text",
    Need.RESPONSE: "the final response",
    Need.TOOL_CALLS: "the list of tool calls",
    Need.TOOL_ARGS: "a tool call's arguments",
    Need.TOOL_RESULTS: "a tool's result",
    Need.INSTRUCTIONS: "the agent's instructions",
    Need.TOOL_DEFINITIONS: "the tool definitions",
    Need.CONTEXT: "the retrieved context",
    Need.HISTORY: "an earlier turn",
    Need.USAGE: "the token usage",
}
_NEED_ORDER = tuple(Need)

PASS = Score(1.0)
"""The commonest verdict. Each evaluator makes its result only once."""
NO_TOOL_CALLS = Skip("the turn called no tool")
"""What a check of tool calls returns for a turn that has none."""


def skip_for(need: Need) -> Skip:
    """Return the standard skip for evidence that is missing or cut short."""
    if need is Need.REFERENCE:
        return Skip("no reference matches this invocation")
    return Skip(f"the telemetry lacks {_NEED_NAMES[need]}, or cuts it short", code=f"missing_{need.value}")


def skip_if_uncheckable(analysis: Analysis, allow_own_knowledge: bool, reads_digests: bool = False) -> Skip | None:
    """Return a skip if the answer may rest on something that cannot be seen.

    Call it before grading. To skip only the answers that would fail would make gaps in telemetry raise the pass rate.
    """
    invocation = analysis.invocation
    if need := missing_evidence(analysis, reads_digests):
        return skip_for(need)
    if any(map(was_sent_files, invocation.turns)):
        return Skip("the answer may rest on an attachment, which cannot be read", code="unreadable_attachment")
    if allow_own_knowledge and not has_sources(invocation):
        return Skip("there is no tool result or context to check the answer against")
    return None


class Evaluator(BaseModel):
    """Grades invocations. Subclass it, declare options as fields, and implement `evaluate`.

    Call an instance to get a `Result`. The first paragraph of the docstring is its description.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    """The `type` in the config. Defaults to the class name in snake case."""
    version: ClassVar[str] = "1"
    """Raise it when the same invocation could get another score."""
    needs: ClassVar[frozenset[Need]] = frozenset()
    """Without all of these the result is `skipped`, and `evaluate` is not called."""
    codes: ClassVar[tuple[str, ...]] = ()
    """The reason codes that its failures can carry."""
    slow: ClassVar[bool] = False
    """Whether it calls a model or the network."""
    scope: ClassVar[Literal["invocation", "conversation"]] = "invocation"
    """A conversation evaluator is given the last invocation, whose `turns` are the whole conversation."""

    uses_tool_settings: ClassVar[bool] = True
    """Whether the config's `tools:` can change its verdicts, and so is part of its results' version."""

    threshold: float = Field(default=1.0, ge=0, le=1)
    """The lowest score that passes."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = snake_case(cls.__name__)

    def evaluate(self, invocation: Invocation, reference: Reference | None) -> Verdict | Awaitable[Verdict]:
        """Return the verdict. An override may be `async`, and may leave out `reference`."""
        raise NotImplementedError(f"{type(self).__name__} does not implement evaluate()")

    @property
    def needs_reference(self) -> bool:
        """Whether, with these options, it can score only an invocation that matches a test case."""
        return Need.REFERENCE in self.needs

    def __call__(self, invocation: Invocation, reference: Reference | None = None) -> Result:
        verdict = self._start(invocation, reference)
        if type(verdict) is not Score and inspect.isawaitable(verdict):
            # Run it on a thread of its own, because a notebook's thread already runs an event loop.
            with ThreadPoolExecutor(1) as thread:
                verdict = thread.submit(asyncio.run, _awaited(verdict)).result()
        return self._versioned(self._result(verdict), invocation)

    def call_with(self, analysis: Analysis, reference: Reference | None = None) -> Result:
        """Like calling the evaluator on the analysed invocation, reusing what other evaluators worked out."""
        return self(analysis.invocation, reference)

    async def call_async(self, invocation: Invocation, reference: Reference | None = None) -> Result:
        """Like calling the evaluator, from inside an event loop."""
        verdict = self._start(invocation, reference)
        return self._versioned(self._result(await verdict if inspect.isawaitable(verdict) else verdict), invocation)

    @cached_property
    def fingerprint(self) -> str:
        """The version and a digest of the options: equal for evaluators whose scores are comparable."""
        options = json.dumps([self.name, _in_stable_order(self.model_dump())], default=_type_or_text)
        return f"{self.version}-{hashlib.blake2b(options.encode(), digest_size=4).hexdigest()}"

    def version_with(self, tools: ToolSettings) -> str:
        """Return the version of its results under these settings: the fingerprint, unless they can affect it."""
        return f"{self.fingerprint}-{tools.digest}" if tools.digest and self.uses_tool_settings else self.fingerprint

    def _versioned(self, result: Result, invocation: Invocation) -> Result:
        if invocation.waiting and result.code == "missing_response":
            result = self._result(Skip("the turn is waiting for approval, and has no answer yet"))
        tools = invocation.tool_settings
        if result is not self._plain_pass:
            return replace(result, version=self.version_with(tools)) if tools.digest else result
        if (known := self._passes.get(tools.digest)) is None:
            self._passes.clear()
            known = self._passes[tools.digest] = replace(result, version=self.version_with(tools))
        return known

    def model_copy(self, *, update: Any = None, deep: bool = False) -> Self:
        # Drop the values cached from the old options, which a plain copy would keep.
        copied = super().model_copy(update=update, deep=deep)
        for cached in vars(copied).keys() - type(self).model_fields.keys():
            del vars(copied)[cached]
        return copied

    @cached_property
    def _plain_pass(self) -> Result:
        return self._result(Score(1.0))

    @cached_property
    def _passes(self) -> dict[str, Result]:
        """The plain pass under the latest tool settings, by their digest."""
        return {}

    @cached_property
    def _ordered_needs(self) -> tuple[Need, ...]:
        return tuple(sorted(map(Need, self.needs), key=_NEED_ORDER.index))

    @cached_property
    def _takes_reference(self) -> bool:
        return len(inspect.signature(self.evaluate).parameters) > 1

    def _unmet_need(self, invocation: Invocation, reference: Reference | None) -> Skip | None:
        for need in self._ordered_needs:
            if reference is None if need is Need.REFERENCE else invocation.lacks(need):
                return skip_for(need)
        return None

    def _start(self, invocation: Invocation, reference: Reference | None) -> Verdict | Awaitable[Verdict]:
        if skip := self._unmet_need(invocation, reference):
            return skip
        if self._takes_reference:
            return self.evaluate(invocation, reference)
        return self.evaluate(invocation)  # type: ignore[call-arg]

    def _result(self, verdict: object) -> Result:
        if verdict is PASS:
            return self._plain_pass
        if not isinstance(verdict, Score):
            if verdict is None:
                verdict = Skip("the evaluator gave no score")
            if isinstance(verdict, Skip):
                return Result(self.name, Outcome.SKIPPED, None, verdict.reason, verdict.code, version=self.fingerprint)
            if not isinstance(verdict, SupportsFloat):
                raise TypeError(f"{self.name} returned {type(verdict).__name__}, not a Score, Skip, number or bool")
            verdict = Score(float(verdict))
        score, reason = float(verdict.value), verdict.reason
        if not 0 <= score <= 1:
            raise ValueError(f"{self.name} returned the score {score}; scores run from 0 to 1")
        outcome = Outcome.PASS if score >= self.threshold else Outcome.FAIL
        if outcome is Outcome.FAIL and not reason:
            reason = f"the score {score:g} is under the threshold {self.threshold:g}"
        return Result(
            self.name,
            outcome,
            score,
            reason,
            verdict.code,
            evidence=tuple(verdict.evidence),
            threshold=self.threshold,
            version=self.fingerprint,
            details=verdict.details,
        )


class AnalysisEvaluator(Evaluator):
    """The base of the built-in evaluators that read an invocation through its analysis."""

    def evaluate(self, invocation: Invocation, reference: Reference | None = None) -> Score | Skip:
        return self._assess(Analysis(invocation))

    def call_with(self, analysis: Analysis, reference: Reference | None = None) -> Result:
        # A user's subclass may override `evaluate`, which must then run.
        if type(self).evaluate is not AnalysisEvaluator.evaluate:
            return super().call_with(analysis, reference)
        invocation = analysis.invocation
        verdict = (self._ordered_needs and self._unmet_need(invocation, reference)) or self._assess(analysis)
        if verdict is PASS and (known := self._passes.get(analysis.tools.settings.digest)):
            return known
        return self._versioned(self._result(verdict), invocation)

    def _assess(self, analysis: Analysis) -> Score | Skip:
        raise NotImplementedError


class StagedEvaluator(AnalysisEvaluator):
    """The base of the built-in evaluators that are long enough to gain from taking many turns a stage at a time."""

    def call_in_stages(self, analysis: Analysis, reference: Reference | None = None) -> Stages[Result]:
        """Return a task that does what `call_with` does."""
        invocation = analysis.invocation
        verdict = self._unmet_need(invocation, reference) or (yield from self._assess_in_stages(analysis))
        return self._versioned(self._result(verdict), invocation)

    def _assess(self, analysis: Analysis) -> Score | Skip:
        return run_alone(self._assess_in_stages(analysis))

    def _assess_in_stages(self, analysis: Analysis) -> Stages[Score | Skip]:
        raise NotImplementedError


async def _awaited(verdict: Awaitable[Verdict]) -> Verdict:
    return await verdict


def _in_stable_order(value: object) -> object:
    """Sort sets and keys, whose order differs between processes and config files."""
    if isinstance(value, dict):
        return sorted(
            ([str(key), _in_stable_order(item)] for key, item in value.items()), key=lambda pair: str(pair[0])
        )
    if isinstance(value, set | frozenset):
        return sorted(map(_in_stable_order, value), key=repr)
    if isinstance(value, list | tuple):
        return [_in_stable_order(item) for item in value]
    return value


def _type_or_text(value: object) -> str:
    text = str(value)
    return type(value).__qualname__ if " at 0x" in text else text
