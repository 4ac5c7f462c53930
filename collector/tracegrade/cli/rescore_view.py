"""The readable output of `rescore`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tracegrade.cli.terminal import ProgressLine, plain
from tracegrade.store.record import Record
from tracegrade.text import counted
from tracegrade.workflows.rescore.comparison import EvaluatorChanges, OutcomeChange, OutcomeTotals, RescoreReport
from tracegrade_evals import Outcome


def with_progress(records: Iterable[Record]) -> Iterator[Record]:
    progress, count = ProgressLine(), 0
    for count, record in enumerate(records, 1):
        yield record
        progress.update(f"Read {counted(count, 'invocation')}")
    progress.finish(f"Read {counted(count, 'invocation')}")


def overview(report: RescoreReport) -> RenderableType:
    table = Table("Evaluator", "Applies to", "Pass rate before", "Pass rate after", "Changes", box=box.SIMPLE_HEAD)
    for each in report.evaluators:
        changes = "\n".join(f"{change.count:,} {_move(change)}" for change in each.changes)
        applied = f"{each.applied:,} of {report.invocations:,}"
        table.add_row(plain(each.evaluator), applied, _rate(each.before), _rate(each.after), changes or "none")
    examples = [line for each in report.evaluators for line in _examples(each)]
    return Group(
        *([table] if report.evaluators else []),
        *examples,
        *_mutes(report),
        *_warnings(report),
        *map(Text, _conclusion(report)),
    )


def _mutes(report: RescoreReport) -> Iterator[Text]:
    for each in report.mutes:
        confirmed = f" Reviewers marked {each.marked_right:,} of those right." if each.marked_right else ""
        found = f"{each.matches:,} of {counted(each.failures, 'failure')}"
        yield plain(f"The mute of {each.summary} matches {found}.{confirmed}", 2000, style="bold")
        for example in each.examples:
            yield Text(f"  {example.trace_id}  ") + plain(example.reason, 160)


def _warnings(report: RescoreReport) -> Iterator[Text]:
    for each in report.unseen_tools:
        hint = f" Did you mean {each.nearest}?" if each.nearest else ""
        warning = f"Warning: {each.evaluator} names {each.name}, which no invocation called or declared.{hint}"
        yield plain(warning, 400, style="yellow")


def _rate(totals: OutcomeTotals) -> str:
    return "-" if totals.pass_rate is None else f"{totals.pass_rate:.1%} of {totals.passed + totals.failed:,}"


def _move(change: OutcomeChange) -> str:
    return f"{change.before or 'not run'} -> {change.after or 'not run'}"


def _examples(report: EvaluatorChanges) -> Iterator[Text]:
    for change in report.changes:
        # A new evaluator's passes, or all that a removed one said, would bury the changes that matter.
        if change.after is None or (change.before is None and change.after in (Outcome.PASS, Outcome.SKIPPED)):
            continue
        yield plain(f"{report.evaluator}: {_move(change)}", style="bold")
        for example in change.examples:
            passes_now = change.after is Outcome.PASS and example.reason_before
            reason = f"was: {example.reason_before}" if passes_now else example.reason_after
            yield Text(f"  {example.trace_id}  ") + plain(reason, 160)
        yield Text()


def _conclusion(report: RescoreReport) -> Iterator[str]:
    if report.partial:
        yield f"Passed over {counted(report.partial, 'partial invocation')}."
    if not report.invocations:
        yield "No stored invocation matches."
        return
    yield f"Verdicts differ on {report.changed:,} of {counted(report.invocations, 'invocation')}."
    if report.saved is not None:
        yield f"Saved new results on {counted(report.saved, 'invocation')}. --restore puts the old ones back."
    if report.not_saved:
        yield f"Left {counted(report.not_saved, 'invocation')} that the service was changing or had removed."
    if report.seeded_agents is not None:
        history = counted(report.seeded_invocations or 0, "invocation")
        yield f"Queued {history} as the baselines of {counted(report.seeded_agents, 'agent')}, for the service to use."
    if report.saved is None and report.seeded_agents is None:
        yield "Nothing was written. --save stores the new results, and --seed-baselines learns from them."
