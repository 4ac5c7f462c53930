"""Groups the stored failures by evaluator, code, tool and reason, the largest group first."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import NamedTuple

import msgspec

from tracegrade.durations import DAY, HOUR
from tracegrade.errors import InputError
from tracegrade.failures.marks import Kind, chooses, code_mark, kind_id, others_id, read_mark
from tracegrade.failures.reasons import VALUE, without_values
from tracegrade.regression.report import utc_datetime
from tracegrade.store.database import Database
from tracegrade.store.failed_turns import FailedTurn, count_turns, earliest_releases, latest_failed, record_sizes
from tracegrade.store.failure_kinds import FailureKind
from tracegrade.store.filter import Filter
from tracegrade.store.invocations import Invocations
from tracegrade.store.record import Record
from tracegrade.text import UNKNOWN, counted
from tracegrade_evals import Outcome

MAX_TURNS = 30_000
OF_THE_GROUP = ("evaluator", "outcome", "code", "failure")
"""The filters that choose among the groups. The others choose the turns, and so what a share is a share of."""
_NOT_IN_COLUMNS = ("text", "partial", "min_seconds", "min_cost")
_MAX_REASONS_PER_KIND, _MAX_RARE_REASONS, _RARE_SHARE = 12, 3, 0.01
_MAX_EXAMPLES, _MAX_AGENTS, _MAX_RECORD_BYTES = 5, 5, 2 << 20
_TREND_POINTS = 32
_TREND_STEPS = (60, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY)


class AgentCount(msgspec.Struct):
    """How many of a group's turns one agent had."""

    service: str
    agent: str
    count: int


class FailureGroup(msgspec.Struct, kw_only=True):
    """The turns that failed in one way. A turn may be in several groups."""

    id: str
    """Chooses it as `failure`, in a filter or a mute."""
    evaluator: str
    code: str | None
    tool: str | None
    summary: str
    reasons: int
    """How many different reasons it gathers."""
    count: int
    share: float | None
    users: int | None
    """None if no turn names one, as for `conversations`."""
    conversations: int | None
    agents: list[AgentCount]
    trend: list[int]
    first_seen: datetime
    last_seen: datetime
    first_release: str | None
    kind_first_release: str | None
    """The first with this evaluator, code and tool, whatever the reason."""
    examples: list[str]


class FailureReport(msgspec.Struct, kw_only=True):
    """The largest groups, and what they were drawn from."""

    failures: list[FailureGroup] = []
    groups: int = 0
    failed: int = 0
    turns: int | None = None
    complete: bool = True
    since: datetime | None = None
    """Where the figures begin, if there were too many failed turns to read them all."""
    trend_since: datetime | None = None
    trend_seconds: int | None = None
    notes: list[str] = []


class _Members(NamedTuple):
    id: str
    kind: FailureKind
    turns: list[FailedTurn]
    """The newest first."""
    gathered: int = 0
    """The number of rare reasons, or 0 for the group of one reason."""


def top_failures(database: Database, wanted: Filter, limit: int = 100) -> FailureReport:
    _check(wanted)
    report, now = FailureReport(), time.time()
    turns = latest_failed(database, wanted, MAX_TURNS + 1)
    if len(turns) > MAX_TURNS:
        # A time, so that a link can choose the same turns. It falls between two batches, whose turns share theirs.
        left_out = turns.pop().at
        turns = [each for each in turns if each.at > left_out + 1e-5] or turns
        report.complete, report.since = False, utc_datetime(turns[-1].at)
        wanted = wanted.model_copy(update={"since": report.since})
        report.notes.append(
            f"These figures cover only the latest {len(turns):,} failed turns, since "
            f"{report.since:%Y-%m-%d %H:%M:%S} UTC. Narrow the filter, or set until, to see earlier ones."
        )
    if waiting := sum(each.marks is None for each in turns):
        report.complete = False
        report.notes.append(f"The groups lack {counted(waiting, 'failed turn')} not yet indexed after the upgrade.")
    report.failed = len(turns)
    report.turns = count_turns(database, wanted.model_copy(update=dict.fromkeys(OF_THE_GROUP)), now)
    if report.turns is None and turns:
        report.notes.append("Shares are not known: passing turns have expired, and this filter cannot count them.")
    groups = [each for kind, own in _by_reason(turns, wanted).items() for each in _groups_of(kind, own)]
    if wanted.failure and wanted.failure.count("~") > 2 and groups:
        # The filter names one group, which keeps its id and is not divided again.
        gathered = sum(each.gathered or 1 for each in groups) if len(groups) > 1 else groups[0].gathered
        groups = [_Members(wanted.failure, groups[0].kind, turns, gathered)]
    if groups:
        report.groups = len(groups)
        start = wanted.since.timestamp() if wanted.since else turns[-1].at
        end = min(now, wanted.until.timestamp()) if wanted.until else now
        steps = _Steps.over(min(start, turns[-1].at), max(end, turns[0].at))
        report.trend_since, report.trend_seconds = utc_datetime(steps.start), steps.seconds
        groups.sort(key=lambda each: (-len(each.turns), each.id))
        report.failures = list(_described(database, wanted, groups, limit, report.turns, steps))
    return report


def mute_for(group: FailureGroup, wanted: Filter) -> dict[str, str]:
    """Return the keys of a mute for this group alone, in the filter's service and agent."""
    scope = wanted.model_dump(include={"service", "agent"}, exclude_none=True)
    return {"evaluator": group.evaluator, "failure": group.id, **scope}


def _check(wanted: Filter) -> None:
    if refused := [name for name in _NOT_IN_COLUMNS if getattr(wanted, name) is not None]:
        raise InputError(f"failures cannot be filtered by {' or '.join(refused)}; the list of invocations can")
    if wanted.outcome not in (None, Outcome.FAIL):
        raise InputError(f"outcome: failures have the outcome fail, not {wanted.outcome}")


def _by_reason(turns: Sequence[FailedTurn], wanted: Filter) -> dict[Kind, dict[str, list[FailedTurn]]]:
    """Return the turns by kind and by the reason's digest, without the other failures that a wanted turn has."""
    by_mark = defaultdict(list)
    for turn in turns:
        for mark in (turn.marks or "").split("|")[1:-1]:
            by_mark[mark].append(turn)
    found: dict[Kind, dict[str, list[FailedTurn]]] = defaultdict(dict)
    for mark, own in by_mark.items():
        kind, digest = read_mark(mark)
        named = wanted.evaluator in (None, kind[0]) and (not wanted.code or code_mark(None, wanted.code) in mark)
        if named and (not wanted.failure or chooses(wanted.failure, f"{mark}|")):
            found[kind][digest] = own
    return found


def _groups_of(kind: Kind, reasons: dict[str, list[FailedTurn]]) -> Iterator[_Members]:
    """Yield a group for each of a kind's common reasons, and one for the rare ones if there are more than a few.

    A reason that only one user or conversation had is rare. So is free text, and a value that was not recognised.
    """
    is_comment = kind[1] == "rated_low"  # A user's own words, so one person's never become a summary.
    least = max(2, _RARE_SHARE * sum(map(len, reasons.values())))
    ranked = sorted(reasons, key=lambda each: -len(reasons[each]))
    common = [each for each in ranked if len(reasons[each]) >= least]
    # Some agents give all their traffic one user or session id.
    if is_comment or _is_shared(chain(*reasons.values())):
        common = [each for each in common if _is_shared(reasons[each])]
    if not is_comment and len(ranked) - len(common) <= _MAX_RARE_REASONS:
        common = ranked
    common = common[:_MAX_REASONS_PER_KIND]
    for digest in common:
        yield _Members(f"{kind_id(kind)}~{digest}", FailureKind(*kind), reasons[digest])
    if rare := [own for digest, own in reasons.items() if digest not in common]:
        turns = sorted(chain(*rare), key=lambda turn: -turn.at)
        yield _Members(others_id(kind, common), FailureKind(*kind), turns, len(rare))


def _is_shared(turns: Iterable[FailedTurn]) -> bool:
    sources = (each.user_key or each.session_key or each.trace_id for each in turns)
    first = next(sources)
    return any(each != first for each in sources)


class _Steps(NamedTuple):
    """The equal periods of a trend."""

    start: float
    seconds: int
    number: int

    @classmethod
    def over(cls, start: float, end: float) -> _Steps:
        start, least = max(start, 0), (end - max(start, 0)) / (_TREND_POINTS - 1)
        seconds = int(next((each for each in _TREND_STEPS if each >= least), (least // DAY + 1) * DAY))
        return cls(start // seconds * seconds, seconds, int(end // seconds - start // seconds) + 1)

    def counts(self, turns: Sequence[FailedTurn]) -> list[int]:
        start, seconds, number = self
        found = Counter([(each.at - start) // seconds for each in turns])
        return [found[index] for index in range(number)]


def _described(
    database: Database, wanted: Filter, groups: Sequence[_Members], limit: int, total: int | None, steps: _Steps
) -> Iterator[FailureGroup]:
    oldest: dict[FailureKind, FailedTurn] = {}
    for each in sorted(groups, key=lambda each: -each.turns[-1].at):
        oldest[each.kind] = each.turns[-1]
    shown, siblings = groups[:limit], Counter(each.kind for each in groups)
    earlier = earliest_releases(database, wanted, {each.kind: oldest[each.kind].at for each in shown})
    examples = {each.id: _examples(each.turns) for each in shown}
    records = _one_record_each(database, examples)
    for group in shown:
        turns, kind = group.turns, group.kind
        kind_release = earlier.get(kind) or oldest[kind].release
        # The rollups keep no reasons, so they apply to a group only if it is the only one of its kind.
        is_whole_kind = siblings[kind] == 1 and not wanted.failure
        agents = Counter([(each.service, each.agent) for each in turns]).most_common(_MAX_AGENTS)
        named, reason = _fault_of(kind, records.get(group.id))
        yield FailureGroup(
            id=group.id,
            evaluator=kind.evaluator,
            code=named.code,
            tool=named.tool,
            summary=_summary(named, reason, group.gathered, group.id != kind_id(kind)),
            reasons=group.gathered or 1,
            count=len(turns),
            share=min(1.0, len(turns) / total) if total else None,
            users=len({each.user_key for each in turns} - {None}) or None,
            conversations=len({each.session_key for each in turns} - {None}) or None,
            agents=[AgentCount(service or UNKNOWN, agent or UNKNOWN, count) for (service, agent), count in agents],
            trend=steps.counts(turns),
            first_seen=utc_datetime(turns[-1].at),
            last_seen=utc_datetime(turns[0].at),
            first_release=kind_release if is_whole_kind else turns[-1].release,
            kind_first_release=kind_release,
            examples=examples[group.id],
        )


def _examples(turns: Sequence[FailedTurn]) -> list[str]:
    """Return the ids of the latest turns, each from another conversation."""
    found: dict[object, str] = {}
    for each in turns:
        found.setdefault(each.session_key or each.trace_id, (each.trace_id + each.span_id).hex())
        if len(found) == _MAX_EXAMPLES:
            break
    return list(found.values())


def _one_record_each(database: Database, examples: dict[str, list[str]]) -> dict[str, Record]:
    """Load each group's smallest example, the smallest first, up to a limit in bytes."""
    sizes = record_sizes(database, {each for own in examples.values() for each in own})
    smallest = {group: min(own, key=lambda each: sizes.get(each, _MAX_RECORD_BYTES)) for group, own in examples.items()}
    chosen, left = [], _MAX_RECORD_BYTES
    for each in sorted(sizes.keys() & smallest.values(), key=sizes.__getitem__):
        if (left := left - sizes[each]) >= 0:
            chosen.append(each)
    records = Invocations(database).with_ids(chosen)
    return {group: records[each] for group, each in smallest.items() if each in records}


def _fault_of(kind: FailureKind, example: Record | None) -> tuple[FailureKind, str]:
    """Return the kind as the example spells it, since marks replace some characters, and the example's reason."""
    for result in example.results if example else ():
        for own, fault in example.kinds_in(result).items() if example and result.failed else ():
            if kind_id(own) == kind_id(kind):
                return own, fault.reason
    return kind, ""


def _summary(kind: FailureKind, reason: str, gathered: int, has_siblings: bool) -> str:
    name = f"{kind.evaluator}: {(kind.code or 'failed').replace('_', ' ')}"
    if gathered:
        return f"{name}, with {counted(gathered, 'other reason' if has_siblings else 'rare reason')}"
    wording = without_values(reason, kind.tool)
    if wording.startswith(f"{VALUE} appears") and (value := (kind.code or "").partition("unsupported_")[2]):
        return f"the answer's {value.replace('url', 'URL')}{wording.removeprefix(VALUE)}"
    return wording if any(map(str.isalpha, wording)) else name
