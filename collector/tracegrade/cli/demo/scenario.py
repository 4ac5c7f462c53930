"""Runs a healthy release and then a bad one, and prints what the service found."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time

import click
from rich.console import Console
from rich.live import Live

from tracegrade.cli.demo.agent import SupportAgent, Target
from tracegrade.cli.demo.conversations import HEALTHY, REGRESSED, Release
from tracegrade.cli.demo.poller import ScorePoller
from tracegrade.cli.demo.view import LiveView, ProgressLines, summary, verdict
from tracegrade.workflows.compare.report import Verdict

_SEED = 1
_INVOCATIONS_PER_SECOND = 35
# Enough to learn a baseline from, however short the run.
_MIN_INVOCATIONS_PER_RELEASE = 700
_TICK_SECONDS = 0.25
_MAX_TICKS_PER_RELEASE = 600
_GRADING_TIMEOUT_SECONDS = 60


async def run_scenario(console: Console, target: Target, seconds: float) -> None:
    """Run each release for half the time, and print the summary."""
    ticks = min(math.ceil(seconds / 2 / _TICK_SECONDS), _MAX_TICKS_PER_RELEASE)
    poller = ScorePoller(target)
    with contextlib.ExitStack() as stack:
        view: LiveView | ProgressLines = ProgressLines(console)
        if console.is_interactive:
            view = LiveView(stack.enter_context(Live(console=console, auto_refresh=False)), 2 * ticks)
        await _run_release(HEALTHY, target, seconds / 2, ticks, poller, view)
        await _run_release(REGRESSED, target, seconds / 2, ticks, poller, view)
    found = await poller.comparison(HEALTHY.version, REGRESSED.version)
    worse = [row.evaluator for row in found.evaluators if row.verdict is Verdict.WORSE]
    examples = [await poller.example(REGRESSED.version, name) for name in worse]
    regressions = await poller.regressions()
    console.print(summary(found, [example for example in examples if example]))
    console.print(verdict(regressions))


async def _run_release(
    release: Release, target: Target, seconds: float, ticks: int, poller: ScorePoller, view: LiveView | ProgressLines
) -> None:
    """Send its traffic and wait until all of it is graded, so that releases do not mix."""

    async def poll(after: float) -> None:
        await asyncio.sleep(after)
        await poller.refresh(release.version)
        view.show(release, poller)

    await poll(after=0)
    start, started_at = poller.history[-1], time.monotonic()
    total = max(_MIN_INVOCATIONS_PER_RELEASE, round(seconds * _INVOCATIONS_PER_SECOND))
    agent = SupportAgent(release, target, _SEED)
    try:
        for tick in range(1, ticks + 1):
            await asyncio.to_thread(agent.work_until, total * tick // ticks)
            await poll(after=started_at + seconds * tick / ticks - time.monotonic())
    finally:
        await asyncio.to_thread(agent.close)
    deadline = time.monotonic() + _GRADING_TIMEOUT_SECONDS
    while (added := poller.history[-1] - start).invocations < agent.invocations or poller.history[-1].backlog:
        if time.monotonic() > deadline:
            if added.invocations >= agent.invocations:
                break  # The backlog is other agents' traffic.
            raise click.ClickException(
                f"the service counted {added.invocations} of {agent.invocations} invocations; "
                "if it has several replicas, each counts only its own share"
            )
        await poll(after=_TICK_SECONDS)
        if poller.history[-1].invocations > poller.history[-2].invocations:  # A slow machine gets as long as it needs.
            deadline = time.monotonic() + _GRADING_TIMEOUT_SECONDS
