"""Runs a comparison, and draws its conclusion."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from tracegrade.config import Config
from tracegrade.durations import DAY
from tracegrade.store.database import Database
from tracegrade.store.mutes import MuteStore, StoredMute
from tracegrade.store.regression_records import COST, STEPS, TOKENS
from tracegrade.store.rollups import Rollups
from tracegrade.text import counted
from tracegrade.workflows.compare.failures import new_and_gone
from tracegrade.workflows.compare.intervals import ASSUMED_TURNS
from tracegrade.workflows.compare.report import Amounts, Change, Comparison, PassRates, SideReport, Verdict
from tracegrade.workflows.compare.rows import tail_for
from tracegrade.workflows.compare.selection import Question, Selection, select
from tracegrade.workflows.compare.sides import Side, graded_otherwise, together
from tracegrade.workflows.compare.table import Table
from tracegrade.workflows.compare.traffic import traffic_differences
from tracegrade.workflows.compare.wording import sections

_FEW_GROUPS = 10
_SETTLED = Verdict.BETTER, Verdict.NO_WORSE, Verdict.UNCHANGED


def compare(database: Database, config: Config, question: Question, now: float) -> Comparison:
    by, a, b = select(Rollups(database), question, now)
    return comparison_of(by, a, b, question, MuteStore(database).all(), config.retention.days_for(failed=True) * DAY)


def comparison_of(
    by: str,
    first: Selection,
    second: Selection,
    question: Question,
    mutes: Sequence[StoredMute] = (),
    kept_seconds: float = 0,
) -> Comparison:
    a, b = Side(first.periods), Side(second.periods)
    regraded = graded_otherwise(a, b, mutes, kept_seconds)
    table = Table(a, b, question, regraded)
    found = Comparison(
        by=by,
        a=_side_report(first, a),
        b=_side_report(second, b),
        verdict=Verdict.NOT_YET_KNOWN,
        summary="",
        traffic=list(traffic_differences(a, b, by_period=by == "period")),
        notes=[*_cautions("A", a), *_cautions("B", b)],
        no_failure=table.no_failure(),
        evaluators=[table.evaluator(name) for name in table.evaluator_names],
        unfinished=table.unfinished(),
        latency=table.latency(),
        steps=table.amount(STEPS),
        tokens=table.amount(TOKENS),
        cost=table.amount(COST, decides="cost" in question.fail_on),
        tools=table.tools(),
        failures=new_and_gone(a, b, table.stratify, [name for name, periods in regraded.items() if periods]),
    )
    deciding = [row.change for row in table.rows if row.change.decides]
    others = len(table.rows) - len(deciding) + table.tools_left_out
    tails = {True: tail_for(sum(map(_could_differ, deciding))), False: tail_for(others)}
    mixed = any(each.what in ("agents", "environments") for each in found.traffic)
    overturned = [row.judge(tails[row.change.decides], mix_differs=mixed) and row.change.decides for row in table.rows]
    found.notes += _method_notes(table, a, b, overturned=any(overturned) and mixed)
    found.verdict, found.summary = _conclusion(found, question)
    if found.verdict is not Verdict.WORSE:
        found.summary += _worse_without_deciding(found)
    return found


def _could_differ(change: Change) -> bool:
    """A row in which nothing failed can raise no false alarm, so it takes no share of the error rate (Tarone)."""
    if isinstance(change, PassRates):
        return bool(change.a.failed or change.b.failed)
    return not isinstance(change, Amounts) or bool(change.a.total or change.b.total)


def _worse_without_deciding(found: Comparison) -> str:
    rows = {"is slower": (found.latency.p50, found.latency.p95), "costs more": (found.cost,)}
    worse = [name for name, own in rows.items() if any(c.verdict is Verdict.WORSE and not c.decides for c in own)]
    return f" B {' and '.join(worse)}, which this verdict leaves out." if worse else ""


def _conclusion(found: Comparison, question: Question) -> tuple[Verdict, str]:
    """One worse row makes B worse. Otherwise the row of turns with no failure decides, as it covers every failure."""
    lines = [line for section in sections(found).values() for line in section]
    if worse := [line.name for line in lines if line.change.decides and line.change.verdict is Verdict.WORSE]:
        return Verdict.WORSE, f"B is worse than A: {', '.join(worse)}."
    scored: list[Change] = [each for each in (found.no_failure, *found.evaluators) if each.decides]
    if not scored:
        return Verdict.NOT_YET_KNOWN, "Not yet known: no evaluator scored both in the same way."
    quality = scored[:1] if found.no_failure.decides else scored
    needed = [*quality, *[found.latency.p50, found.latency.p95] * ("latency" in question.fail_on)]
    needed += [found.cost] * ("cost" in question.fail_on)
    unsettled = [id(each) for each in needed if each.verdict not in _SETTLED]
    if names := ", ".join(line.name for line in lines if id(line.change) in unsettled):
        return Verdict.NOT_YET_KNOWN, f"Not yet known. Nothing is clearly worse, but these could be: {names}."
    if any(each.verdict is Verdict.BETTER for each in quality):
        return Verdict.BETTER, "B is better than A: fewer of its turns fail."
    return Verdict.NO_WORSE, f"B is no worse than A, to within {question.margin:g} points."


def _cautions(label: str, side: Side) -> Iterator[str]:
    turns = side.turns
    if turns.ungrouped:
        yield (
            f"{label} has {counted(round(turns.ungrouped), 'turn')} from before version 0.2.0, with no record of "
            f"conversations, tools, latency quantiles or evaluators' versions. Every {ASSUMED_TURNS} count as one."
        )
    elif turns.groups == 1 and turns.count > 1:
        yield (
            f"{label}'s {turns.count:,.0f} turns seem to be one conversation, and one cannot show a difference. "
            "If they are not, give each conversation a session id of its own."
        )
    elif 1 < turns.groups < _FEW_GROUPS:
        yield f"{label} has only about {counted(turns.groups, 'conversation')}, so the intervals are wide."


def _method_notes(table: Table, a: Side, b: Side, *, overturned: bool) -> Iterator[str]:
    if lost := sorted(a.evaluators - b.evaluators):
        yield f"B has no scores from {', '.join(lost)}, so a fault of that kind would go unseen."
    if table.stratify is together and a.sums.turns and b.sums.turns:
        yield "No agent ran on both sides, so the verdicts compare different agents."
    shared = {*map(table.stratify, a.parts)}
    if alone := sum(part.sums.turns for key, part in b.parts.items() if table.stratify(key) not in shared):
        yield f"No verdict covers {counted(alone, 'turn')} of B, from agents or environments that A lacks."
    if overturned:
        yield "The totals alone would give another verdict, because of the mix of traffic. It is taken like for like."
    if table.tools_left_out:
        yield f"Not shown: {counted(table.tools_left_out, 'tool')} whose shares differ less."


def _side_report(selection: Selection, side: Side) -> SideReport:
    bounds = selection.since, selection.until
    since, until = (datetime.fromtimestamp(each, UTC) if 0 < each < math.inf else None for each in bounds)
    first_at, last_at = (datetime.fromtimestamp(each, UTC) for each in side.times)
    return SideReport(
        name=selection.name, turns=side.sums.turns, since=since, until=until, first_at=first_at, last_at=last_at
    )
