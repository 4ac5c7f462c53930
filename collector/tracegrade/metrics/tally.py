"""What one committed batch adds to the metrics."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import add, attrgetter

from tracegrade.assembly.observation import seconds_of
from tracegrade.grading.counting import Committed, NewlyCounted
from tracegrade.metrics.distribution import SCORE_BOUNDS, SECOND_BOUNDS, STEP_BOUNDS, TOKEN_BOUNDS, Distribution
from tracegrade.store.failure_kinds import FailureKind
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

    def add(self, invocation: Invocation, release: str | None, seconds: float | None) -> None:
        usage, trace_id = invocation.usage, invocation.trace_id
        self.releases[release] += 1
        if invocation.user_text is None and invocation.final_response is None:
            self.without_content += 1
        steps = usage.model_calls or 0
        for call in invocation.tool_calls:
            if not call.held:
                self.tool_calls[call.name, call.error] += 1
                steps += 1
        self.steps.add(steps, trace_id)
        if usage.input_tokens is not None or usage.output_tokens is not None:
            sent, received = usage.input_tokens or 0, usage.output_tokens or 0
            if 0 <= sent <= _MAX_TOKENS and 0 <= received <= _MAX_TOKENS:
                self.input_tokens += sent
                self.output_tokens += received
                self.tokens.add(sent + received, trace_id)
        if seconds is not None:
            self.seconds.add(seconds, trace_id)


class ModelStatistics:
    """What one release of an agent did with one model."""

    def __init__(self) -> None:
        self.graded = self.failed = self.priced = 0
        self.cost = 0.0
        self.seconds = Distribution(SECOND_BOUNDS)
        """This and the above are of the invocations whose main model it is."""
        self.priced_calls = self.unpriced_calls = 0
        self.spent = 0.0
        """This and the calls are the model's own, in whatever invocation."""

    def add(self, other: ModelStatistics) -> None:
        for name in ("graded", "failed", "priced", "cost", "priced_calls", "unpriced_calls", "spent"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.seconds.total += other.seconds.total
        self.seconds.counts = list(map(add, self.seconds.counts, other.seconds.counts))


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
    models: dict[tuple[RawAgentKey, str | None, str | None], ModelStatistics] = field(
        default_factory=lambda: defaultdict(ModelStatistics)
    )
    """By release and model."""
    failures: Counter[tuple[RawAgentKey, FailureKind]] = field(default_factory=Counter)
    feedback: Counter[tuple[RawAgentKey, Outcome]] = field(default_factory=Counter)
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
                tally._add_outcome(*key, each)
                results, trace_ids = by_release[key]
                results += each.results
                trace_ids += [invocation.trace_id] * len(each.results)
            else:
                tally.invocations[invocation.service, invocation.environment, invocation.agent] += each.first_seen
                tally.backfilled += each.first_seen
        for key, (results, trace_ids) in by_release.items():
            tally._add_results(*key, results, trace_ids)
        return tally

    def _add_invocation(
        self, invocation: Invocation, first_seen: bool, first_whole: bool, unscored: str | None
    ) -> _Release:
        agent_key, release = (invocation.service, invocation.environment, invocation.agent), release_of(invocation)
        self.invocations[agent_key] += first_seen
        if first_whole:
            seconds = seconds_of(invocation)
            self.statistics[agent_key].add(invocation, release, seconds)
            self._add_cost_and_time(agent_key, release, invocation, seconds)
        if unscored:
            self.unscored[agent_key, unscored] += 1
        return agent_key, release

    def _add_cost_and_time(
        self, agent_key: RawAgentKey, release: str | None, invocation: Invocation, seconds: float | None
    ) -> None:
        main, usage = self.models[agent_key, release, invocation.model], invocation.usage
        if seconds is not None:
            main.seconds.add(seconds, None)
        if usage.cost_usd is not None:
            main.priced += 1
            main.cost += usage.cost_usd
        for used in usage.models:
            own = self.models[agent_key, release, used.model]
            unpriced = used.calls if used.cost_usd is None else used.uncounted_calls
            own.priced_calls += used.calls - unpriced
            own.unpriced_calls += unpriced
            own.spent += used.cost_usd or 0.0

    def _add_outcome(self, agent_key: RawAgentKey, release: str | None, counted: NewlyCounted) -> None:
        if counted.first_score or counted.first_failure:
            main = self.models[agent_key, release, counted.invocation.model]
            main.graded += counted.first_score
            main.failed += counted.first_failure
        record = counted.record
        for result in counted.results if record.counted_failures or record.ratings else ():
            if result.failed:
                self.failures.update((agent_key, kind) for kind in record.kinds_in(result))
            if result.score is not None and record.ratings and result.evaluator in record.rated:
                self.feedback[agent_key, result.outcome] += 1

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
