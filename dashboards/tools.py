"""The dashboard that answers: what does the agent do, and has that changed?"""

from __future__ import annotations

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from dashboards import links
from dashboards.frame import frame
from dashboards.panels import AGENT_LEGEND, PERCENT, Column, Line, distribution, figure, graph, listing
from dashboards.promql import AGENT_LABELS, RANGE, chosen, count, growth, mean, quantile, ratio, stored

_CALLS = chosen("tool_calls_total")
_ERRORS = chosen("tool_calls_total", 'outcome="error"')
_KNOWN = chosen("tool_calls_total", 'outcome!="unknown"')
_WHOLE = chosen("invocation_steps_count")


def dashboard() -> Dashboard:
    board = frame("tools", "Tools and trajectories", "Tool calls and their errors; steps, tokens and time.")
    for section in (_summary, _tools, _trajectories):
        section(board)
    return board


def _summary(board: Dashboard) -> None:
    changed = stored(chosen("regression", 'evaluator=~"behaviour:.*"'), f"{AGENT_LABELS}, evaluator")

    def average(histogram: str) -> str:
        return ratio(growth(chosen(f"{histogram}_sum"), over=RANGE), growth(chosen(f"{histogram}_count"), over=RANGE))

    for panel in (
        figure(
            "Changed behaviours",
            "Regressions in tool use, steps, tokens, time, cost or unfinished turns. Agent quality has suspects.",
            f"sum({changed})",
            colours=[(None, "green"), (1, "red")],
        ),
        figure("Tool calls", "In the time range, handoffs included.", count(_CALLS)),
        figure(
            "Tool error rate",
            "Calls that the telemetry flags as errors, of those whose outcome it gives.",
            ratio(count(_ERRORS), count(_KNOWN)),
            PERCENT,
        ),
        figure("Mean steps", "Model calls and tool calls in an invocation.", average("invocation_steps")),
        figure("Mean tokens", "Input and output tokens in an invocation.", average("invocation_tokens")),
        figure("Mean duration", "From an invocation's start to its end.", average("invocation_duration_seconds"), "s"),
    ):
        board.with_panel(panel)


def _tools(board: Dashboard) -> None:
    tool = f"{AGENT_LABELS}, tool"
    legend = f"{{{{tool}}}}: {AGENT_LEGEND}"
    board.with_row(Row("Tools"))
    board.with_panel(
        graph(
            "Calls per invocation",
            "Over the window. A line that falls is a tool being skipped; one that climbs may be a loop.",
            "short",
            Line(
                f"{growth(_CALLS, tool)} / on ({AGENT_LABELS}) group_left () ({growth(_WHOLE, AGENT_LABELS)} > 0)",
                legend,
            ),
        ).data_links([links.invocations(links.OF_SERIES)])
    )
    board.with_panel(
        graph(
            "Error rate by tool",
            "Over the window. An error that shows only inside a result is left to the tool_errors evaluator.",
            PERCENT,
            Line(ratio(growth(_ERRORS, tool), growth(_KNOWN, tool)), legend),
        )
    )
    board.with_panel(
        listing(
            "Each tool",
            "Over the whole time range.",
            tool,
            Column("Calls", count(_CALLS, tool)),
            Column("Errors", count(_ERRORS, tool)),
            Column("Error rate", ratio(count(_ERRORS, tool), count(_KNOWN, tool)), PERCENT),
            link=("agent", links.invocations(links.OF_ROW)),
        )
    )


def _trajectories(board: Dashboard) -> None:
    board.with_row(Row("Trajectories"))
    for title, histogram, unit, measure in (
        ("Steps", "invocation_steps", "short", "steps"),
        ("Tokens", "invocation_tokens", "short", "tokens"),
        ("Duration", "invocation_duration_seconds", "s", None),
    ):
        buckets = chosen(f"{histogram}_bucket")
        lines = [
            Line(mean(histogram, AGENT_LABELS), f"mean: {AGENT_LEGEND}"),
            Line(quantile(0.95, buckets, AGENT_LABELS), f"95th percentile: {AGENT_LEGEND}", exemplars=True),
        ]
        if measure:
            baseline = stored(chosen("baseline", f'measure="{measure}"'), AGENT_LABELS)
            lines.append(Line(baseline, f"baseline: {AGENT_LEGEND}", dashed=True))
        description = "Over the window. Each marker is an invocation, and links to it."
        board.with_panel(graph(f"{title} per invocation", description, unit, *lines))
        board.with_panel(
            distribution(f"{title}: distribution", "Invocations by bucket, with markers that link to them.", buckets)
        )
    board.with_panel(
        graph(
            "Tokens per hour",
            "Averaged over the window, as the model calls report them.",
            "short",
            Line(f"3600 * sum by (type) (rate({chosen('tokens_total')}[$window]))", "{{type}}"),
            width=24,
        )
    )
