"""The dashboard that answers: is the agent as good as it was, and if not, since which release?"""

from __future__ import annotations

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row

from dashboards import links
from dashboards.frame import frame, label_variable
from dashboards.panels import AGENT_LEGEND, PERCENT, Column, Line, distribution, figure, graph, listing
from dashboards.promql import (
    AGENT_LABELS,
    CHOSEN_EVALUATORS,
    RANGE,
    SCORED,
    WATCH_LABELS,
    chosen,
    count,
    growth,
    mean,
    pass_rate,
    quantile,
    ratio,
    stored,
)

_WATCH_LEGEND = f"{{{{evaluator}}}}: {AGENT_LEGEND}"
_SCORES = chosen("evaluations_total", CHOSEN_EVALUATORS, SCORED)
_FAILURES = chosen("evaluations_total", CHOSEN_EVALUATORS, 'outcome="fail"')


def dashboard() -> Dashboard:
    board = frame("quality", "Agent quality", "Pass rates against their baselines, regressions, and releases compared.")
    board.with_variable(label_variable("evaluator", chosen("score_count")))
    for section in (_summary, _regressions, _pass_rates, _releases, _failures, _scores):
        section(board)
    return board


def _summary(board: Dashboard) -> None:
    warmup = stored(chosen("baseline_warmup_ratio", CHOSEN_EVALUATORS), WATCH_LABELS)
    without_content = growth(chosen("invocations_without_content_total"), over=RANGE)
    for panel in (
        figure(
            "Active regressions",
            "Evaluators and behaviours that have moved from their baseline and not come back.",
            f"sum({stored(chosen('regression'), WATCH_LABELS)})",
            colours=[(None, "green"), (1, "red")],
        ),
        figure(
            "Pass rate",
            "Of all scores in the time range. Skips and errors are not scores.",
            pass_rate("evaluations_total", "", RANGE),
            PERCENT,
        ),
        figure("Failures", "Failed evaluations in the time range.", count(_FAILURES)),
        figure("Invocations", "User turns in the time range.", count(chosen("invocations_total"))),
        figure(
            "Without content",
            "Invocations with neither the user's text nor the answer, which most evaluators must skip.",
            ratio(without_content, growth(chosen("invocations_total"), over=RANGE)),
            PERCENT,
            [(None, "green"), (0.05, "orange")],
        ),
        figure(
            "Still warming up",
            "Evaluators with too little history for a regression to be detected.",
            f"sum({warmup} < bool 1)",
            colours=[(None, "green"), (1, "orange")],
        ),
    ):
        board.with_panel(panel)


def _regressions(board: Dashboard) -> None:
    labels = f"{WATCH_LABELS}, measure, suspect, id"

    def of_active(gauge: str) -> str:
        active = stored(chosen("regression_info"), labels)
        return f"{stored(gauge, WATCH_LABELS)} * on ({WATCH_LABELS}) group_right () {active}"

    board.with_panel(
        listing(
            "Regressions and their suspects",
            "What is active at the end of the time range, for every evaluator and behaviour. Rates run from 0 to 1. "
            "The id links to the evidence.",
            labels,
            Column("Began", f"1000 * {of_active(chosen('regression_started_timestamp_seconds'))}", "dateTimeFromNow"),
            Column("Before", of_active(chosen("regression_level", 'period="before"'))),
            Column("After", of_active(chosen("regression_level", 'period="after"'))),
            Column("Now", of_active(chosen("regression_level", 'period="now"'))),
            link=("id", links.regression()),
        ).height(6)
    )


def _pass_rates(board: Dashboard) -> None:
    baseline = stored(chosen("baseline", CHOSEN_EVALUATORS, 'measure="pass_rate"'), WATCH_LABELS)
    board.with_row(Row("Pass rates against baseline"))
    board.with_panel(
        graph(
            "$evaluator",
            "The pass rate over the window, and dashed, the level learnt as normal. A gap means no scores. "
            "Click a line for its failures.",
            PERCENT,
            Line(pass_rate("evaluations_total", WATCH_LABELS), AGENT_LEGEND),
            Line(baseline, f"baseline: {AGENT_LEGEND}", dashed=True),
            width=24,
        )
        .axis_soft_min(0.8)
        .max(1)
        .repeat("evaluator")
        .repeat_direction("h")
        .max_per_row(3)
        .data_links([links.invocations(links.OF_SERIES, "evaluator", outcome="fail")])
    )
    board.with_row(Row("Evaluators"))
    board.with_panel(
        listing(
            "Pass rate, baseline and warm-up",
            "Over the whole time range. Nothing is detected until the warm-up is complete.",
            WATCH_LABELS,
            Column("Failures", count(_FAILURES, WATCH_LABELS)),
            Column("Scores", count(_SCORES, WATCH_LABELS)),
            Column("Pass rate", pass_rate("evaluations_total", WATCH_LABELS, RANGE), PERCENT),
            Column("Baseline", baseline, PERCENT),
            Column(
                "Warm-up",
                stored(chosen("baseline_warmup_ratio", CHOSEN_EVALUATORS, 'evaluator!~"behaviour:.*"'), WATCH_LABELS),
                PERCENT,
            ),
            link=("evaluator", links.invocations(links.OF_ROW, "evaluator", outcome="fail")),
        )
    )


def _releases(board: Dashboard) -> None:
    release, watch = f"{AGENT_LABELS}, version", f"{WATCH_LABELS}, version"
    scores = count(chosen("release_evaluations_total", CHOSEN_EVALUATORS), watch)
    passes = count(chosen("release_evaluations_total", CHOSEN_EVALUATORS, 'outcome="pass"'), watch)
    invocations = chosen("release_invocations_total")
    board.with_row(Row("Versions side by side"))
    board.with_panel(
        graph(
            "Pass rate by version",
            "Over the window, for the chosen evaluators together. An agent that sets no service.version is known by "
            "its model and a fingerprint of its instructions.",
            PERCENT,
            Line(pass_rate("release_evaluations_total", release), f"{{{{version}}}}: {AGENT_LEGEND}"),
        )
        .axis_soft_min(0.8)
        .max(1)
    )
    board.with_panel(
        graph(
            "Share of traffic by version",
            "Each version's part of its agent's invocations over the window.",
            PERCENT,
            Line(
                f"{growth(invocations, release)} / on ({AGENT_LABELS}) "
                f"group_left () ({growth(invocations, AGENT_LABELS)} > 0)",
                f"{{{{version}}}}: {AGENT_LEGEND}",
            ),
        ).max(1)
    )
    board.with_panel(
        listing(
            "Each version and evaluator",
            "Over the whole time range, worst first. Trust a rate as far as its number of scores allows.",
            watch,
            Column("Pass rate", ratio(passes, scores), PERCENT),
            Column("Scores", f"{scores} > 0"),
            link=("evaluator", links.invocations(links.OF_ROW, "evaluator", outcome="fail")),
            descending=False,
        )
    )


def _failures(board: Dashboard) -> None:
    reasons = chosen("evaluation_reasons_total", CHOSEN_EVALUATORS, 'outcome="fail"')
    board.with_row(Row("Why they fail"))
    board.with_panel(
        listing(
            "Failure reasons",
            "Failures in the time range, by the evaluator's reason code.",
            f"{WATCH_LABELS}, code",
            Column("Failures", f"{count(reasons, f'{WATCH_LABELS}, code')} > 0"),
            width=12,
            link=("evaluator", links.invocations(links.OF_ROW, "evaluator", outcome="fail")),
        )
    )
    board.with_panel(
        graph(
            "Failures by reason",
            "How many there were in the window before each point.",
            "short",
            Line(count(reasons, "evaluator, code", "$window"), "{{evaluator}}: {{code}}"),
        )
    )


def _scores(board: Dashboard) -> None:
    buckets = chosen("score_bucket", CHOSEN_EVALUATORS)
    board.with_row(Row("Scores"))
    board.with_panel(
        distribution(
            "Score distribution",
            "Scores of the chosen evaluators. Each marker is an invocation: point at a low one for its link.",
            buckets,
            width=8,
        )
    )
    board.with_panel(
        graph(
            "Mean score",
            "Over the window. It shows a graded score sinking before it fails.",
            "none",
            Line(mean("score", WATCH_LABELS, CHOSEN_EVALUATORS), _WATCH_LEGEND),
            width=8,
        ).max(1)
    )
    board.with_panel(
        graph(
            "Lowest scores",
            "The 5th percentile over the window. Each marker is an invocation, at its score, and links to it.",
            "none",
            Line(quantile(0.05, buckets, "evaluator"), "{{evaluator}}", exemplars=True),
            width=8,
        ).max(1)
    )
