"""Stored verdicts against new ones. This is `rescore --json`: keys may be added, but never removed or renamed."""

from __future__ import annotations

from collections import Counter, defaultdict

import msgspec

from tracegrade.store.regression_records import USUAL_TOOLS
from tracegrade.workflows.mutes import MutePreview
from tracegrade.workflows.rescore.regrading import Regraded
from tracegrade.workflows.rescore.tool_names import UnseenTool
from tracegrade_evals import Outcome

_MAX_EXAMPLES = 3


class OutcomeTotals(msgspec.Struct):
    """How many of an evaluator's results had each outcome."""

    passed: int
    failed: int
    skipped: int
    errors: int
    pass_rate: float | None


class ChangeExample(msgspec.Struct):
    """An invocation whose outcome changed, with both reasons."""

    id: str | None
    trace_id: str | None
    reason_before: str | None
    reason_after: str | None


class OutcomeChange(msgspec.Struct):
    """The invocations that went from one outcome to another. None means that the evaluator did not run."""

    before: Outcome | None
    after: Outcome | None
    count: int
    examples: list[ChangeExample]


class EvaluatorChanges(msgspec.Struct):
    """One evaluator's stored and new outcomes."""

    evaluator: str
    before: OutcomeTotals
    after: OutcomeTotals
    changes: list[OutcomeChange]
    applied: int
    """How many invocations it now applies to, whether or not it could judge them."""


class RescoreReport(msgspec.Struct, kw_only=True):
    """What grading stored traffic again changed, and what was saved."""

    invocations: int
    partial: int
    """Passed over, as they count in no rate."""
    changed: int
    """Invocations with a verdict that differs."""
    evaluators: list[EvaluatorChanges]
    unseen_tools: list[UnseenTool] = msgspec.field(default_factory=list)
    mutes: list[MutePreview] = msgspec.field(default_factory=list)
    """What each of the config's mutes matches among the new verdicts. The other figures ignore mutes and marks."""
    saved: int | None = None
    not_saved: int | None = None
    seeded_agents: int | None = None
    seeded_invocations: int | None = None


_Transition = tuple[Outcome | None, Outcome | None]


class OutcomeComparer:
    """Counts the differences between stored and new outcomes, one invocation at a time."""

    def __init__(self) -> None:
        self.partial = 0
        self._invocations = self._changed = 0
        self._moves: dict[str, Counter[_Transition]] = defaultdict(Counter)
        self._applied: Counter[str] = Counter()
        self._examples: dict[tuple[str, _Transition], list[ChangeExample]] = defaultdict(list)

    def add(self, regraded: Regraded) -> None:
        invocation = regraded.stored.invocation
        stored = {result.evaluator: result for result in regraded.stored.as_graded if result.evaluator != USUAL_TOOLS}
        fresh = {result.evaluator: result for result in regraded.results}
        changed = False
        for name in stored | fresh:
            old, new = stored.get(name), fresh.get(name)
            move = (old.outcome if old else None, new.outcome if new else None)
            self._moves[name][move] += 1
            self._applied[name] += new is not None and not new.not_applicable
            if move[0] is not move[1]:
                changed = True
                if len(examples := self._examples[name, move]) < _MAX_EXAMPLES:
                    reasons = (result.reason if result else None for result in (old, new))
                    examples.append(ChangeExample(invocation.id, invocation.trace_id, *reasons))
        self._invocations += 1
        self._changed += changed

    def report(self) -> RescoreReport:
        evaluators = []
        for name, moves in sorted(self._moves.items()):
            changes = [
                OutcomeChange(old, new, count, self._examples[name, (old, new)])
                for (old, new), count in moves.most_common()
                if old is not new
            ]
            evaluators.append(
                EvaluatorChanges(name, _totals(moves, 0), _totals(moves, 1), changes, self._applied[name])
            )
        return RescoreReport(
            invocations=self._invocations, partial=self.partial, changed=self._changed, evaluators=evaluators
        )


def _totals(moves: Counter[_Transition], side: int) -> OutcomeTotals:
    passed, failed, skipped, errors = (
        sum(count for move, count in moves.items() if move[side] is outcome)
        for outcome in (Outcome.PASS, Outcome.FAIL, Outcome.SKIPPED, Outcome.ERROR)
    )
    return OutcomeTotals(passed, failed, skipped, errors, passed / (passed + failed) if passed + failed else None)
