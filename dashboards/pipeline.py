"""The dashboard that answers: is tracegrade itself seeing and grading everything?"""

from __future__ import annotations

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from dashboards import links
from dashboards.frame import frame
from dashboards.panels import AGENT_LEGEND, PERCENT, Column, Line, figure, graph, listing
from dashboards.promql import AGENT_LABELS, chosen, count, growth, per_minute, quantile, ratio, stored

_NONE_IS_GOOD = [(None, "green"), (1, "red")]
_OWN = "and on (job, instance) tracegrade_build_info"


def dashboard() -> Dashboard:
    board = frame("pipeline", "Pipeline health", "What tracegrade receives, loses, queues and grades.")
    for section in (_summary, _receiving, _working, _grading, _judging):
        section(board)
    return board


def _summary(board: Dashboard) -> None:
    for panel in (
        figure(
            "Replicas",
            "Those that answered their last scrape.",
            "count(tracegrade_build_info) or vector(0)",
            colours=[(None, "red"), (1, "green")],
        ),
        figure(
            "Replicas without a store",
            "Those whose store does not answer. They refuse spans, and senders retry.",
            "sum(1 - tracegrade_store_up)",
            colours=_NONE_IS_GOOD,
        ),
        figure(
            "Lag",
            "How long the oldest ready trace has waited for a worker.",
            stored("tracegrade_backlog_lag_seconds"),
            "s",
            [(None, "green"), (60, "orange"), (300, "red")],
        ),
        figure(
            "Requests refused",
            "Whole export requests, in the time range.",
            count("tracegrade_requests_refused_total"),
            colours=_NONE_IS_GOOD,
        ),
        figure(
            "Traces dropped",
            "Acknowledged and not rebuilt, in the time range.",
            count("tracegrade_traces_dropped_total"),
            colours=_NONE_IS_GOOD,
        ),
        figure(
            "Worker restarts",
            "Workers that died or hung, in the time range.",
            count("tracegrade_worker_restarts_total"),
            colours=_NONE_IS_GOOD,
        ),
    ):
        board.with_panel(panel)


def _receiving(board: Dashboard) -> None:
    buckets = "tracegrade_acknowledgement_seconds_bucket"
    board.with_row(Row("Receiving, from all services"))
    for panel in (
        graph(
            "Received per minute",
            "Acknowledged items, repeats included.",
            "short",
            Line(per_minute("tracegrade_spans_received_total"), "spans"),
            Line(per_minute("tracegrade_log_records_received_total"), "log records"),
            width=8,
        ),
        graph(
            "Acknowledgement time",
            "From having a request's body to having committed it, over the window. It rises when the store is slow.",
            "s",
            Line(quantile(0.5, buckets), "median"),
            Line(quantile(0.99, buckets), "99th percentile"),
            width=8,
        ),
        graph(
            "Turned away per minute",
            "Senders retry a request refused as overloaded or unavailable. The rest is lost.",
            "short",
            Line(per_minute("tracegrade_requests_refused_total", "reason"), "requests refused: {{reason}}"),
            Line(per_minute("tracegrade_items_rejected_total", "signal"), "items rejected: {{signal}}"),
            Line(per_minute("tracegrade_traces_dropped_total", "reason"), "traces dropped: {{reason}}"),
            Line(per_minute("tracegrade_spans_unreadable_total"), "spans not understood"),
            width=8,
        ),
    ):
        board.with_panel(panel)


def _working(board: Dashboard) -> None:
    board.with_row(Row("Work in hand, for all services"))
    for panel in (
        graph(
            "Backlog",
            "Accepted work by stage. Traces wait out their grace period in assemble, and conversations wait for "
            "quiet in slow; growth in evaluate calls for more workers.",
            "short",
            Line(stored("tracegrade_backlog", "stage"), "{{stage}}"),
            width=6,
        ),
        graph(
            "Lag over time",
            "How long the oldest ready trace has waited for a worker, and the oldest job for its slow evaluator.",
            "s",
            Line(stored("tracegrade_backlog_lag_seconds"), "evaluate"),
            Line(stored("tracegrade_slow_lag_seconds"), "slow"),
            width=6,
        ),
        graph(
            "Receiver CPU",
            "Of each replica's parent process, without its workers. Near one whole core, add a replica.",
            PERCENT,
            Line(f"rate(process_cpu_seconds_total[$__rate_interval]) {_OWN}", "{{instance}}"),
            width=6,
        ),
        graph(
            "Receiver memory",
            "Of each replica's parent process, without its workers.",
            "bytes",
            Line(f"process_resident_memory_bytes {_OWN}", "{{instance}}"),
            width=6,
        ),
    ):
        board.with_panel(panel)


def _grading(board: Dashboard) -> None:
    invocations, evaluations = chosen("invocations_total"), chosen("evaluations_total")
    applicable, cause = 'code!="not_applicable"', "evaluator, outcome, code"
    reasons = chosen("evaluation_reasons_total", 'outcome=~"skipped|error"', applicable)

    def share(outcome: str) -> Line:
        part = growth(chosen("evaluation_reasons_total", f'outcome="{outcome}"', applicable), "evaluator")
        whole = growth(evaluations, "evaluator")
        return Line(ratio(f"({part} or 0 * {whole})", whole), "{{evaluator}}")

    board.with_row(Row("Grading, for the chosen agents"))
    for panel in (
        graph(
            "Invocations per hour",
            "Averaged over the window.",
            "short",
            Line(f"3600 * sum by ({AGENT_LABELS}) (rate({invocations}[$window]))", AGENT_LEGEND),
            width=8,
        ).data_links([links.invocations(links.OF_SERIES)]),
        graph(
            "Invocations with no score",
            "How many in the window before each point, by reason. `tracegrade doctor` says what to change.",
            "short",
            Line(growth(chosen("invocations_unscored_total"), "reason"), "{{reason}}"),
            width=8,
        ),
        graph(
            "Invocations without content",
            "The share with neither the user's text nor the answer, over the window. Most evaluators skip these.",
            PERCENT,
            Line(
                ratio(
                    growth(chosen("invocations_without_content_total"), AGENT_LABELS), growth(invocations, AGENT_LABELS)
                ),
                AGENT_LEGEND,
            ),
            width=8,
        ),
        graph("Evaluator errors", "The share of evaluations that broke, over the window.", PERCENT, share("error")),
        graph(
            "Evaluator skips",
            "The share that lacked evidence, over the window. A check that does not apply to a turn is not counted.",
            PERCENT,
            share("skipped"),
        ),
        listing(
            "Why evaluations gave no score",
            "Skips and errors in the time range, by reason code, apart from checks that did not apply.",
            cause,
            Column("Evaluations", f"{count(reasons, cause)} > 0"),
        ),
    ):
        board.with_panel(panel)


def _judging(board: Dashboard) -> None:
    buckets = "tracegrade_judge_request_seconds_bucket"
    board.with_row(Row("The judge, if one is set, for all services"))
    for panel in (
        graph(
            "Judge requests per minute",
            "Retries included: ok, or why they failed.",
            "short",
            Line(per_minute("tracegrade_judge_requests_total", "outcome"), "{{outcome}}"),
            width=6,
        ),
        graph(
            "Judge latency",
            "Of one request, over the window.",
            "s",
            Line(quantile(0.5, buckets), "median"),
            Line(quantile(0.99, buckets), "99th percentile"),
            width=6,
        ),
        graph(
            "Judge tokens per minute",
            "Input and output together, by evaluator.",
            "short",
            Line(per_minute("tracegrade_judge_tokens_total", "evaluator"), "{{evaluator}}"),
            width=6,
        ),
        graph(
            "Judge budget",
            "The day's tokens, and those spent since midnight UTC. They are released evenly, so skips can begin "
            "before the lines meet.",
            "short",
            Line(stored("tracegrade_judge_budget_tokens", "type"), "{{type}}"),
            width=6,
        ),
    ):
        board.with_panel(panel)
