"""Counts over a window of time."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping

from tracegrade.metrics.alerts.model import Record

_SECONDS = {"m": 60, "h": 3600}

WINDOW = "{{ $labels.window }}"
# Annotations still see a label that the rule empties. As part of the alert, a change of window would page again.
WITHOUT_WINDOW = {"window": ""}


def indented(expr: str) -> str:
    return textwrap.indent(expr, "  ")


def increase(counter: str, window: str, by: str, job: str) -> str:
    """Sum a counter's growth over replicas. `job` is a label matcher.

    increase() misses what a series held when first scraped, so a series counts in full if it is new, or if its
    process is. It is new only if its target was up before: otherwise its value may be weeks of history.
    """
    seconds = int(window[:-1]) * _SECONDS[window[-1]]
    return (
        f"sum by ({by}) (\n"
        f"  (last_over_time({counter}[{window}]) unless {counter} offset {window})\n"
        f"    and on (job, instance) up{{{job}}} offset {window} == 1\n"
        f"  or ({counter} unless {counter} <= increase({counter}[{window}]))\n"
        f"    and on (job, instance) time() - process_start_time_seconds{{{job}}} < {seconds}\n"
        f"  or increase({counter}[{window}])\n"
        ")"
    )


def added_up(quarter_hours: str, window: str) -> str:
    """A long window from recorded quarters of an hour. It reads few samples, and lags by up to one quarter."""
    return f"sum_over_time({quarter_hours}[{window}:15m])"


def quarter_hour_and_day(name: str, counter: str, by: str, job: str) -> list[Record]:
    return [
        Record(f"{name}:increase15m", increase(counter, "15m", by, job)),
        Record(f"{name}:increase1d", added_up(f"{name}:increase15m", "1d")),
    ]


def first_of(by_window: Mapping[str, str]) -> str:
    """For each series, the first expression that has it, with a label that says which."""
    return "\nor ignoring (window)\n".join(
        f'label_replace(\n{indented(expr)},\n  "window", "{window}", "", ""\n)' for window, expr in by_window.items()
    )
