"""Prints regressions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from tracegrade.cli.terminal import plain
from tracegrade.regression.report import BaselineReport, RegressionReport
from tracegrade.regression.wording import accepted_level, amount, effect, quoted, title, with_interval
from tracegrade.store.regression_records import BEHAVIOUR, Ending
from tracegrade.text import UNKNOWN

_MAX_SHOWN = 3


def overview(reports: Sequence[RegressionReport], baselines: Sequence[BaselineReport]) -> RenderableType:
    parts: list[RenderableType] = [card(report) for report in reports]
    active = sum(report.active for report in reports)
    if active:
        parts.append(Text(f"{active} active. If a new level is intended: tracegrade regressions --accept ID", "bold"))
    elif baselines:
        parts.append(Text("No regression is active.", "bold"))
    else:
        parts.append(Text("Nothing is watched yet. `tracegrade doctor` says what arrives.", "bold"))
    return Group(*parts, *_warming_up(baselines))


def card(report: RegressionReport) -> RenderableType:
    measure = report.measure
    table = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    table.add_row("Agent", plain(_agent_name(report) + (f", release {report.release}" if report.release else ""), 400))
    table.add_row("Began", f"{_time(report.began_at)}, found {_time(report.detected_at)}")
    if report.ended_at:
        table.add_row("Ended", f"{_time(report.ended_at)}, {report.ending}")
    table.add_row("Before", with_interval(measure, report.before))
    table.add_row("After", with_interval(measure, report.after))
    table.add_row("Now" if report.active else "At the end", with_interval(measure, report.now))
    if report.dropped_tools:
        table.add_row("Dropped", plain(", ".join(report.dropped_tools), 400, style="bold"))
    table.add_row("Cause", plain(report.summary or "Not known.", 600, style="bold"))
    for index, period in enumerate(report.timeline):
        line = f"{period.release or UNKNOWN} from {_time(period.first_at)}: {with_interval(measure, period.level)}"
        table.add_row("" if index else "Releases", plain(", ".join(filter(None, (line, effect(period)))), 400))
    shown = [each for index, each in enumerate(report.suspects) if index < _MAX_SHOWN or each.release]
    for index, suspect in enumerate(shown):
        line = f"{suspect.attribute}={suspect.value}, {suspect.share_before:.0%} of traffic before"
        line += f" and {suspect.share_after:.0%} after"
        if suspect.level_with and suspect.level_without:
            line += f"; {quoted(measure, suspect.level_with)} with it"
            line += f" and {quoted(measure, suspect.level_without)} {'before it' if suspect.release else 'without'}"
        table.add_row("" if index else "Suspects", plain(line, 400))
    for index, reason in enumerate(report.reasons[:_MAX_SHOWN]):
        table.add_row(
            "" if index else "Reasons", plain(f"{reason.share:.0%} like: {reason.example or reason.code}", 200)
        )
    if report.examples:
        table.add_row("Traces", plain(" ".join(report.examples[:2])))
    heading = plain(title(report), 300)
    heading.stylize("bold red" if report.active else "bold")
    return Group(Text("  ").join([heading, plain(report.id, style="dim")]), table, "")


def acceptance(report: RegressionReport) -> str:
    if report.active:
        return "The acceptance is queued, and takes effect once a worker is running."
    if report.ending is not Ending.ACCEPTED:
        return f"It had already ended: {report.ending}."
    return f"Accepted. That makes {_accepted_level(report)}. To undo: tracegrade regressions --undo-accept {report.id}"


def acceptance_question(report: RegressionReport) -> str:
    return f"The baseline is {amount(report.measure, report.before.value)}. Make {_accepted_level(report)}?"


def restoration(report: RegressionReport) -> str:
    if not report.active:
        return "The request is queued, and takes effect once a worker is running."
    return f"The regression is active, and the baseline is {amount(report.measure, report.before.value)}."


def _accepted_level(report: RegressionReport) -> str:
    return plain(accepted_level(report.measure, report.now, report.now_release), 400).plain


def _warming_up(baselines: Sequence[BaselineReport]) -> Iterator[Text]:
    by_agent = defaultdict(list)
    for each in baselines:
        if each.warmup < 1 and not each.evaluator.startswith(BEHAVIOUR):
            by_agent[_agent_name(each)].append((int(each.warmup * 100), each.evaluator))
    for agent, progress in sorted(by_agent.items()):
        lowest, highest = min(progress)[0], max(progress)[0]
        done = f"{lowest}%" if lowest == highest else f"{lowest}% to {highest}%"
        yield plain(f"Still learning {agent} ({done}): {', '.join(name for _, name in progress)}", 600, style="yellow")


def _agent_name(report: RegressionReport | BaselineReport) -> str:
    return " / ".join(filter(None, (report.service or UNKNOWN, report.environment, report.agent)))


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
