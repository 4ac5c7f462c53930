"""Builds PromQL: counts over a window of time, and quoting that keeps users' text as text."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Mapping, Sequence

from tracegrade.metrics.alerts.model import RecordingRule

_SECONDS = {"m": 60, "h": 3600}

WINDOW = "{{ $labels.window }}"
# Removes the window from an alert's labels, so that a change of window does not page again. Annotations still see it.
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


def sum_of_quarter_hours(quarter_hours: str, window: str) -> str:
    """A long window from recorded quarters of an hour. It reads few samples, and lags by up to one quarter."""
    return f"sum_over_time({quarter_hours}[{window}:15m])"


def quarter_hour_and_day(name: str, counter: str, by: str, job: str) -> list[RecordingRule]:
    return [
        RecordingRule(f"{name}:increase15m", increase(counter, "15m", by, job)),
        RecordingRule(f"{name}:increase1d", sum_of_quarter_hours(f"{name}:increase15m", "1d")),
    ]


def first_of(by_window: Mapping[str, str]) -> str:
    """For each series, the first expression that has it, with a label that says which."""
    return "\nor ignoring (window)\n".join(
        f'label_replace(\n{indented(expr)},\n  "window", "{window}", "", ""\n)' for window, expr in by_window.items()
    )


def string(text: str) -> str:
    """Quote text for PromQL, which reads JSON's escapes except for surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)


def matcher(label: str, values: Sequence[str]) -> str:
    """Match any of these values, and no other."""
    if len(values) == 1:
        return f"{label}={string(values[0])}"
    return f"{label}=~" + string("|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in values))


def template_text(text: str) -> str:
    """Escape text for a Go template. Even a lone brace would open an action if one of ours came next."""
    return text.replace("{", '{{ "{" }}')
