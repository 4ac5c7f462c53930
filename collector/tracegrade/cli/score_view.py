"""The readable output of `score`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from tracegrade.cli.terminal import OUTCOME_STYLES, plain
from tracegrade.store.record import Record
from tracegrade_evals import Outcome

_ROWS_PER_TABLE = 200


class _Totals:
    def __init__(self) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self.not_applicable = 0
        self.score_sum = 0.0
        self.skips: Counter[str] = Counter()


def print_scores(console: Console, records: Iterable[Record]) -> None:
    """Print a row for each invocation, and then each evaluator's totals."""
    totals: dict[str, _Totals] = defaultdict(_Totals)
    remaining = iter(records)
    while some := list(islice(remaining, _ROWS_PER_TABLE)):
        table = Table("Trace", "Agent", "User", "Tools", "Results", box=box.SIMPLE_HEAD, leading=1)
        table.columns[0].no_wrap = True
        for record in some:
            _add_row(table, record)
            for result in record.results:
                total = totals[result.evaluator]
                if result.not_applicable:
                    total.not_applicable += 1
                    continue
                total.outcomes[result.outcome] += 1
                total.score_sum += result.score or 0
                total.skips[result.reason or ""] += result.outcome is Outcome.SKIPPED
        console.print(table)
    if totals:
        console.print(_totals_table(totals))


def _add_row(table: Table, record: Record) -> None:
    invocation = record.invocation
    counts = Counter(result.outcome for result in record.results if not result.not_applicable)
    summary = [Text(f"{counts[each]} {each}", OUTCOME_STYLES[each]) for each in Outcome if counts[each]]
    no_score = f"not scored: {record.unscored}" if record.unscored else "nothing to check"
    lines = [Text(", ").join(summary) or Text(no_score, "dim")]
    for result in record.results:
        if result.outcome in (Outcome.FAIL, Outcome.ERROR):
            lines.append(
                Text.assemble((result.evaluator, OUTCOME_STYLES[result.outcome]), ": ", plain(result.reason, 300))
            )
    table.add_row(
        (invocation.trace_id or "")[:12] + "\n(partial)" * invocation.partial,
        Group(plain(invocation.service, 30), plain(invocation.agent, 30)),
        plain(invocation.user_text, 40),
        plain(", ".join(call.name for call in invocation.tool_calls) or None, 60),
        Group(*lines),
    )


def _totals_table(totals: dict[str, _Totals]) -> Table:
    table = Table("Evaluator", box=box.SIMPLE_HEAD)
    for title in ("Pass", "Fail", "Skipped", "Error", "N/A", "Pass rate", "Mean"):
        table.add_column(title, justify="right")
    table.add_column("Mostly skipped because")
    for name, total in totals.items():
        scored = total.outcomes[Outcome.PASS] + total.outcomes[Outcome.FAIL]
        table.add_row(
            name,
            *(str(total.outcomes[each]) for each in Outcome),
            Text(str(total.not_applicable), "dim"),
            f"{total.outcomes[Outcome.PASS] / scored:.0%}" if scored else "-",
            f"{total.score_sum / scored:.2f}" if scored else "-",
            plain(total.skips.most_common(1)[0][0]) if total.outcomes[Outcome.SKIPPED] else "",
        )
    return table
