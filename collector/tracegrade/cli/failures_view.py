"""What `tracegrade failures` prints."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Iterator, Mapping
from urllib.parse import urlencode

import click

from tracegrade.store.filter import Filter
from tracegrade.text import counted, printable
from tracegrade.workflows.failures import OF_THE_GROUP, FailureGroup, FailureReport, mute_for

_Flags = Mapping[str, str | tuple[str, ...]]
_BARS = "·▁▂▃▄▅▆▇█"


def listing(report: FailureReport, url: str, given: _Flags, wanted: Filter) -> Iterator[str]:
    """Yield the lines. None is wrapped, so that links and commands can be copied."""
    total = f" of {report.turns:,}" if report.turns else ""
    if report.failed:
        yield f"{counted(report.groups, 'group')} in {counted(report.failed, 'failed turn')}{total}."
    else:
        yield f"No failures in {counted(report.turns, 'turn')}." if report.turns else "No stored turn matches."
    yield from map(printable, report.notes)
    url, scope = url.rstrip("/"), {name: value for name, value in given.items() if name not in OF_THE_GROUP}
    for number, group in enumerate(report.failures, 1):
        yield ""
        yield click.style(printable(f"{number}. {group.summary}"), bold=True)
        yield from (printable(f"   {line}") for line in _facts(group, url))
    if report.groups > len(report.failures):
        yield f"\n{counted(report.groups - len(report.failures), 'smaller group')} not shown; raise --limit."
    if report.failures:
        yield "\nFor the first group (--failure ID prints these for another):" if report.groups > 1 else ""
        yield from (printable(f"   {line}") for line in _next_steps(report.failures[0], url, scope, wanted))


def _facts(group: FailureGroup, url: str) -> Iterator[str]:
    agents = ", ".join(f"{each.service}/{each.agent}" for each in group.agents[:2])
    kind = " ".join(filter(None, [group.evaluator, group.code, group.tool and f"from {group.tool}"]))
    yield f"{kind}, in {agents}{' and others' * (len(group.agents) > 2)}"
    figures = [
        counted(group.count, "turn") + ("" if group.share is None else f" ({max(group.share, 0.001):.1%})"),
        counted(group.users, "user") if group.users else "users unknown",
        counted(group.conversations, "conversation") if group.conversations else None,
        f"first release {group.first_release or 'unknown'}",
    ]
    trend = "".join(_BARS[math.ceil(8 * each / max(*group.trend, 1))] for each in group.trend)
    yield f"{', '.join(filter(None, figures))}  {trend}"
    yield f"example  {url}/invocations/{group.examples[0]}"
    yield f"id       {shlex.quote(group.id)}"


def _next_steps(group: FailureGroup, url: str, scope: _Flags, wanted: Filter) -> Iterator[str]:
    own = {**scope, "failure": group.id}
    repeated = {name: value if isinstance(value, tuple) else (value,) for name, value in own.items()}
    flags = [f"--{name.replace('_', '-')}={each}" for name, values in repeated.items() for each in values]
    yield f"list     {url}/invocations?{urlencode(own, doseq=True, errors='replace')}"
    yield f"review   {url}/review?{urlencode(own, doseq=True, errors='replace')}"
    yield f"mute     {url}/mutes/new?{urlencode(mute_for(group, wanted), errors='replace')}"
    yield f"         or in the config: mutes: [{json.dumps(mute_for(group, wanted))}]"
    yield f"export   {shlex.join(['tracegrade', 'export', *flags])} --eval-set-id failures --out evals"
