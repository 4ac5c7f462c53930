"""What one committed batch adds to the metrics."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from tracegrade.assembly.observation import seconds_of
from tracegrade.grading.counting import Committed
from tracegrade.metrics.distribution import SCORE_BOUNDS, SECOND_BOUNDS, STEP_BOUNDS, TOKEN_BOUNDS, Distribution
from tracegrade.store.release import release_of
from tracegrade_evals import Invocation, Outcome, Result
from tracegrade_evals.judge import JudgeRequest

RawAgentKey = tuple[str | None, str | None, str | None]
"""A service, an environment and an agent."""
_Release = tuple[RawAgentKey, str | None]

# Senders choose these numbers, and one absurd value would stay in a sum for good.
_MAX_TOKENS = 10**10
_VERDICT = attrgetter("evaluator", "outcome", "code", "score")


class AgentStatistics:
    """Tool calls, steps, tokens and durations of one agent's whole invocations."""

    def __init__(self) -> None:
        self.releases: dict[str | None, int] = defaultdict(int)
        self.tool_calls: dict[tuple[str, bool | None], int] = defaultdict(int)
        """By tool and error flag."""
        self.without_content = self.input_tokens = self.output_tokens = 0
        self.steps = Distribution(STEP_BOUNDS)
        self.tokens = Distribution(TOKEN_BOUNDS)
        self.seconds = Distribution(SECOND_BOUNDS)

    def add(self, invocation: Invocation, release: str | None) -> None:
        usage, trace_id = invocation.usage, invocation.trace_id
        self.releases[release] += 1
        if invocation.user_text is None and invocation.final_response is None:
            self.without_content += 1
        calls = [call for call in invocation.tool_calls if not call.held]
        for call in calls:
            self.tool_calls[call.name, call.error] += 1
        self.steps.add((usage.model_calls or 0) + len(calls), trace_id)
        if usage.input_tokens is not None or usage.output_tokens is not None:
            sent, received = usage.input_tokens or 0, usage.output_tokens or 0
            if 0 <= sent <= _MAX_TOKENS and 0 <= received <= _MAX_TOKENS:
                self.input_tokens += sent
                self.output_tokens += received
                self.tokens.add(sent + received, trace_id)
        if (seconds := seconds_of(invocation)) is not None:
            self.seconds.add(seconds, trace_id)


def _scores() -> Distribution:
    return Distribution(SCORE_BOUNDS)


@dataclass(slots=True)
class Tally:
    invocations: Counter[RawAgentKey] = field(default_factory=Counter)
    unscored: Counter[tuple[RawAgentKey, str]] = field(default_factory=Counter)
    outcomes: dict[tuple[RawAgentKey, str | None, str, Outcome, str | None], int] = field(
        default_factory=lambda: defaultdict(int)
    )
    """By release, evaluator, outcome and reason code."""
    scores: dict[tuple[RawAgentKey, str], Distribution] = field(default_factory=lambda: defaultdict(_scores))
    """By evaluator."""
    statistics: dict[RawAgentKey, AgentStatistics] = field(default_factory=lambda: defaultdict(AgentStatistics))
    judge_requests: list[tuple[str, JudgeRequest]] = field(default_factory=list)
    """Each with its evaluator."""
    unreadable: int = 0
    too_late: int = 0
    set_aside: int = 0
    backfilled: int = 0

    @classmethod
    def of(cls, committed: Committed) -> Tally:
        tally = cls(unreadable=committed.unreadable, too_late=committed.too_late, set_aside=committed.set_aside)
        tally.judge_requests = committed.judge_requests
        by_release: dict[_Release, tuple[list[Result], list[str | None]]] = defaultdict(lambda: ([], []))
        for each in committed.counted:
            invocation = each.invocation
            if each.record.backfill_at is None:
                key = tally._add_invocation(invocation, each.first_seen, each.first_whole, each.unscored)
                results, trace_ids = by_release[key]
                results += each.results
                trace_ids += [invocation.trace_id] * len(each.results)
            else:
                tally.invocations[invocation.service, invocation.environment, invocation.agent] += each.first_seen
                tally.backfilled += each.first_seen
        for key, (results, trace_ids) in by_release.items():
            tally._add_results(*key, results, trace_ids)
        return tally

    def add(
        self,
        invocation: Invocation,
        first_seen: bool,
        first_whole: bool,
        unscored: str | None,
        results: Sequence[Result],
    ) -> None:
        key = self._add_invocation(invocation, first_seen, first_whole, unscored)
        self._add_results(*key, results, [invocation.trace_id] * len(results))

    def _add_invocation(
        self, invocation: Invocation, first_seen: bool, first_whole: bool, unscored: str | None
    ) -> _Release:
        agent_key, release = (invocation.service, invocation.environment, invocation.agent), release_of(invocation)
        self.invocations[agent_key] += first_seen
        if first_whole:
            self.statistics[agent_key].add(invocation, release)
        if unscored:
            self.unscored[agent_key, unscored] += 1
        return agent_key, release

    def _add_results(
        self, agent_key: RawAgentKey, release: str | None, results: Sequence[Result], trace_ids: Sequence[str | None]
    ) -> None:
        """Add equal verdicts at once, as most are, each with the trace of its latest."""
        verdicts = list(map(_VERDICT, results))
        counts, fail = Counter(verdicts), Outcome.FAIL
        for index in sorted(dict(zip(verdicts, count())).values()):
            evaluator, outcome, code, score = verdict = verdicts[index]
            self.outcomes[agent_key, release, evaluator, outcome, code] += (times := counts[verdict])
            if score is not None:
                self.scores[agent_key, evaluator].add(score, trace_ids[index], outcome is fail, times)
