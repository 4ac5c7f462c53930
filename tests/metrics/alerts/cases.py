"""What the deployed rules do with given metrics."""

from tests.metrics.alerts.promtool import AGENT_LABELS, At, Case, Fires, growing, series

WHO = "support in shop (prod)"
PAGE = "/invocations?service=shop&environment=prod&agent=support"
BUSY = 30_000  # 500 a second
SLOW = 50 / 96  # 50 a day
DAY = 96


def running(values="1x400", instance="a", store=None):
    up = values.replace("_", "0").replace("stale", "0")
    return [series("up", up, instance), series("tracegrade_store_up", store or values, instance)]


def counter(name, *stretches, **labels):
    return series(f"tracegrade_{name}_total", growing(*stretches), **labels)


def graded(*stretches, evaluator="completed", against="fail", **labels):
    """Each stretch is (steps, results per step, the share that does not pass)."""
    labels = {**AGENT_LABELS, "evaluator": evaluator, **labels}
    return [
        counter("evaluations", *((steps, n * (1 - share)) for steps, n, share in stretches), outcome="pass", **labels),
        counter("evaluations", *((steps, n * share) for steps, n, share in stretches), outcome=against, **labels),
    ]


def regression(shown, evaluator="grounding", measure="pass_rate", levels=(0.95, 0.6), suspects=None, instance="a"):
    """`shown` has a V wherever a gauge has a value."""
    watch = {**AGENT_LABELS, "evaluator": evaluator, "instance": instance}
    return [
        series("tracegrade_regression_level", shown.replace("V", str(levels[0])), period="before", **watch),
        series("tracegrade_regression_level", shown.replace("V", str(levels[1])), period="after", **watch),
        *(
            series(
                "tracegrade_regression_info", when.replace("V", "1"), id="r1", measure=measure, suspect=name, **watch
            )
            for name, when in (suspects or {"version=1.5.0": shown}).items()
        ),
    ]


def regressed(summary, evaluator="grounding", name="TracegradeRegression", severity="critical"):
    labels = {**AGENT_LABELS, "evaluator": evaluator, "id": "r1"}
    return Fires(name, f"{evaluator} of {WHO}: {summary}", labels, "/regressions/r1", severity)


def burning(rate, window):
    summary = f"completed of {WHO} passed {rate} in the last {window}, against a target of 99%"
    labels = {**AGENT_LABELS, "evaluator": "completed", "objective": "completed"}
    return Fires("TracegradeObjectiveBurning", summary, labels, f"{PAGE}&evaluator=completed&outcome=fail")


def leaks(values, code="secret", **labels):
    labels = {**AGENT_LABELS, "evaluator": "data_leak", "outcome": "fail", "code": code, **labels}
    return series("tracegrade_evaluation_reasons_total", values, **labels)


def leaked(count, code="secret"):
    summary = f'{WHO} revealed data of the kind "{code}". Invocations in the last 1h: {count}'
    labels = {**AGENT_LABELS, "evaluator": "data_leak", "code": code}
    return Fires("TracegradeDataLeak", summary, labels, f"{PAGE}&evaluator=data_leak&outcome=fail", "critical")


def of_agent(name, summary):
    return Fires(name, f"{WHO} {summary}", AGENT_LABELS, PAGE)


def erring(share, window):
    summary = f"judge could not grade {share} of {WHO} in the last {window}"
    labels = {**AGENT_LABELS, "evaluator": "judge"}
    return Fires("TracegradeEvaluatorErrors", summary, labels, f"{PAGE}&evaluator=judge&outcome=error")


def down(replicas):
    return Fires("TracegradeDown", f"tracegrade is down: 0 of {replicas} replicas answer", severity="critical")


def silence(window):
    return [
        Fires("TracegradeNoTraces", f"tracegrade has received no spans for {window} or more"),
        of_agent("TracegradeAgentSilent", f"has had no invocations for {window} or more"),
    ]


def behind(count, stage):
    summary = f"tracegrade is falling behind: {count} items wait at the stage {stage}"
    return Fires("TracegradeBacklogGrowing", summary, {"stage": stage})


def refused(reason, count):
    summary = f"tracegrade turned away telemetry as {reason}. Times in the last 1h: {count}"
    return Fires("TracegradeSpansRefused", summary, {"reason": reason})


FELL = "pass rate went from 95% to 60%. "

REGRESSIONS = [
    Case(
        "a regression stays one alert while replicas disagree on its suspect, and ends on recovery",
        [
            *running(),
            *running(instance="b"),
            *regression("_x3 Vx8 stale", suspects={"none": "_x3 Vx2 stale", "version=1.5.0": "_x6 Vx5 stale"}),
            *regression(
                "_x3 Vx8 stale", suspects={"none": "_x3 Vx3 stale", "version=1.5.0": "_x7 Vx4 stale"}, instance="b"
            ),
        ],
        [
            At("2m", quiet=["TracegradeRegression"]),
            At("3m", [regressed(FELL + "No suspect stands out")], quiet=["TracegradeBehaviourChanged"]),
            At("7m", [regressed(FELL + "Top suspect: version=1.5.0")]),
            At("12m", quiet=["TracegradeRegression"]),
        ],
    ),
    Case(
        "more injections only warn until the agent follows one",
        [
            *running(),
            *regression("Vx20", "prompt_injection"),
            leaks("0+5x20", "planted", evaluator="prompt_injection"),
            leaks("0x9 1x10", "followed", evaluator="prompt_injection"),
        ],
        [
            At(
                "5m",
                [
                    regressed(
                        FELL + "Top suspect: version=1.5.0",
                        "prompt_injection",
                        "TracegradeInjectionsResisted",
                        "warning",
                    )
                ],
                quiet=["TracegradeRegression"],
            ),
            At(
                "12m",
                [regressed(FELL + "Top suspect: version=1.5.0", "prompt_injection")],
                quiet=["TracegradeInjectionsResisted"],
            ),
        ],
    ),
    Case(
        "a regression outlasts an outage of the monitor",
        [*running("1x4 stale _x14 1x9"), *regression("Vx4 stale _x14 Vx2 stale")],
        [
            At("19m", [down(1), regressed(FELL + "Top suspect: version=1.5.0")]),
            At("23m", quiet=["TracegradeRegression", "TracegradeDown"]),
        ],
    ),
    Case(
        "a replica without the store does not keep an old regression alive",
        [*running(), *running(instance="b", store="0x20"), *regression("Vx20", instance="b")],
        [At("5m", quiet=["TracegradeRegression", "TracegradeStoreFailing", "TracegradeReplicaDown"])],
    ),
    Case(
        "a regression gives its level now, a small count, and every release that made it worse",
        [
            *running(),
            *regression("Vx2"),
            series("tracegrade_regression_level", "0.2x2", period="now", evaluator="grounding", **AGENT_LABELS),
            series("tracegrade_regression_invocations", "100x2", id="r1", period="after"),
            series("tracegrade_regression_invocations", "12x2", id="r1", period="now"),
            *(
                series("tracegrade_regression_release_level", "0.5x2", id="r1", release=release, blamed=blamed)
                for release, blamed in (("1.5.0", "true"), ("1.5.1", "false"), ("1.5.2", "true"))
            ),
        ],
        [
            At(
                "1m",
                [
                    regressed(
                        "pass rate went from 95% to 60%, and is now 20% (only 12 invocations). "
                        "Top suspect: version=1.5.0. Releases that made it worse: 1.5.0, 1.5.2"
                    )
                ],
            )
        ],
    ),
    Case(
        "a kind of request that fell is given with its own levels",
        [
            *running(),
            *regression("Vx2"),
            series("tracegrade_regression_kind_level", "0.7x2", id="r1", kind="tax invoice", period="before"),
            series("tracegrade_regression_kind_level", "0.25x2", id="r1", kind="tax invoice", period="after"),
        ],
        [At("1m", [regressed(FELL + "Requests like tax invoice are at 25% against 70%. Top suspect: version=1.5.0")])],
    ),
    Case(
        "dropped tools page, by name",
        [
            *running(),
            *regression("Vx2", "usual_tools"),
            *(series("tracegrade_regression_dropped_tool", "1x2", id="r1", tool=tool) for tool in ("verify", "log")),
            series("tracegrade_regression_dropped_tool", "1x2", id="r2", tool="other"),
        ],
        [At("1m", [regressed(FELL + "Top suspect: version=1.5.0. Dropped tools: log, verify", "usual_tools")])],
    ),
    Case(
        "a graded score is not a percentage",
        [*running(), *regression("Vx2", measure="mean_score", suspects={"traffic_mix": "Vx2"})],
        [At("1m", [regressed("mean score went from 0.95 to 0.60. The mix of traffic shifted")])],
    ),
    *(
        Case(
            f"{said} is a warning",
            [*running(), *regression("Vx2", name, measure, levels)],
            [
                At(
                    "1m",
                    [regressed(f"{said}. Top suspect: version=1.5.0", name, "TracegradeBehaviourChanged", "warning")],
                )
            ],
        )
        for name, measure, levels, said in [
            ("behaviour:steps", "steps", (3.21, 7.5), "steps went from 3.2 to 7.5"),
            ("behaviour:steps", "fewer_steps", (7.5, 2), "steps went from 7.5 to 2.0"),
            ("behaviour:latency", "latency_seconds", (1, 20), "latency seconds went from 1.0 to 20.0"),
            ("behaviour:cost", "cost_usd", (0.00042, 0.0126), "cost went from $0.00042 to $0.0126"),
            ("behaviour:unfinished", "unfinished_rate", (0.01, 0.5), "unfinished rate went from 1% to 50%"),
        ]
    ),
]

OBJECTIVES = [
    Case(
        "at 500 a second over two replicas, a burn fires in minutes",
        [
            *running(),
            *graded((60, BUSY / 2, 0), (20, BUSY / 2, 0.5)),
            *graded((60, BUSY / 2, 0), (20, BUSY / 2, 0.5), instance="b"),
        ],
        [At("60m", quiet=["TracegradeObjectiveBurning"]), At("72m", [burning("90%", "1h")])],
    ),
    Case(
        "at 500 a second, a short dip and a rate on target are quiet",
        [*running(), *graded((60, BUSY, 0.01), (1, BUSY, 0.2), (20, BUSY, 0.01))],
        [At(time, quiet=["TracegradeObjectiveBurning"]) for time in ("30m", "64m", "80m")],
    ),
    Case(
        "a recovery ends the alert long before the day is out",
        [*running(), *graded((4, BUSY, 0.5), (20, BUSY, 0))],
        [At("1h", [burning("50%", "1h")]), At("4h", quiet=["TracegradeObjectiveBurning"])],
        "15m",
    ),
    Case(
        "at 50 a day, a few failures are chance; many fire, and a quiet night does not end the alert",
        [*running(), *graded((DAY, SLOW, 0.06), (32, SLOW * 3, 0.5), (32, 0, 0))],
        [At("24h", quiet=["TracegradeObjectiveBurning"]), At("39h", [burning("61.97%", "1d")])],
        "15m",
    ),
    Case(
        "under the minimum count, even nothing but failures is quiet",
        [*running(), *graded((15, 1, 1), (15, 0, 0))],
        [At("30m", quiet=["TracegradeObjectiveBurning"])],
    ),
]

LEAKS = [
    Case(
        "the first leak ever fires, for an hour",
        [*running(), leaks("_x14 1x20"), leaks("_x14 9x20", "instructions")],
        [At("65m", quiet=["TracegradeDataLeak"]), At("70m", [leaked(1)]), At("135m", quiet=["TracegradeDataLeak"])],
        "5m",
    ),
    Case(
        "a missed scrape does not end the alert on a first leak",
        [*running("1x15 stale 1x9"), leaks("_x14 1 1 stale 1x9")],
        [At("80m", [leaked(1)])],
        "5m",
    ),
    Case(
        "a leak before a new replica's first scrape fires",
        [
            *running(),
            series("up", "_x5 1x5", "b"),
            series("process_start_time_seconds", "_x5 290x5", "b"),
            leaks("_x5 1x5", "account_number", instance="b"),
        ],
        [At("5m", [leaked(1, "account_number")])],
    ),
    Case(
        "a leak fires although a restart left the counter where it was",
        [*running(), series("process_start_time_seconds", "-9000x19 5900x9"), leaks("1x19 stale 1x9")],
        [At("95m", quiet=["TracegradeDataLeak"]), At("105m", [leaked(1)])],
        "5m",
    ),
    Case(
        "old leaks of a target that is new to Prometheus are quiet",
        [*running(), series("process_start_time_seconds", "-90000x30"), leaks("7x30")],
        [At(time, quiet=["TracegradeDataLeak"]) for time in ("0m", "30m", "90m")],
        "5m",
    ),
]

COVERAGE = [
    Case(
        "busy traffic that stops fires until it is back",
        [
            *running(),
            counter("spans_received", (6, BUSY * 4), (24, 0), (2, BUSY * 4)),
            counter("invocations", (6, BUSY), (24, 0), (2, BUSY), **AGENT_LABELS),
        ],
        [
            At("40m", quiet=["TracegradeNoTraces", "TracegradeAgentSilent", "TracegradeNoInvocations"]),
            At("55m", silence("15m")),
            At("150m", silence("15m")),
            At("155m", quiet=["TracegradeNoTraces", "TracegradeAgentSilent"]),
        ],
        "5m",
    ),
    Case(
        "the end of a large backfill is no silence",
        [
            *running(),
            counter("invocations", (3, 0), (3, BUSY), (24, 0), **AGENT_LABELS),
            counter("invocations_backfilled", (3, 0), (3, BUSY), (24, 0)),
        ],
        [At(when, quiet=["TracegradeAgentSilent"]) for when in ("55m", "60m", "150m")],
        "5m",
    ),
    Case(
        "at 50 a day, a night is quiet and a silent day fires",
        [
            *running(),
            counter("spans_received", (32, SLOW * 9), (120, 0)),
            counter("invocations", (32, SLOW * 3), (120, 0), **AGENT_LABELS),
        ],
        [At("24h", quiet=["TracegradeNoTraces", "TracegradeAgentSilent"]), At("34h", silence("1d"))],
        "15m",
    ),
    Case(
        "spans that make no invocation",
        [*running(), counter("spans_received", (4, 100), (4, 0))],
        [
            At(
                "2h",
                [Fires("TracegradeNoInvocations", "tracegrade found no invocation in the 400 spans of the last 1d")],
            )
        ],
        "15m",
    ),
    Case(
        "busy traffic loses its content, and then gets no score",
        [
            *running(),
            counter("invocations", (40, BUSY), **AGENT_LABELS),
            counter("invocations_without_content", (12, 0), (12, BUSY), (16, 0), **AGENT_LABELS),
            counter("invocations_unscored", (12, 0), (12, BUSY), (16, 0), reason="skipped", **AGENT_LABELS),
            *graded((12, BUSY, 0), (12, BUSY, 1), (16, BUSY, 0), against="skipped"),
        ],
        [
            At("60m", quiet=["TracegradeContentMissing", "TracegradeNothingScored"]),
            At(
                "90m",
                [
                    of_agent("TracegradeNothingScored", "got no score in the last 15m, from 90000 invocations"),
                    of_agent(
                        "TracegradeContentMissing", "sent no message content in 100% of its invocations in the last 15m"
                    ),
                ],
                quiet=["TracegradeObjectiveBurning"],
            ),
            At("135m", quiet=["TracegradeContentMissing", "TracegradeNothingScored"]),
        ],
        "5m",
    ),
    Case(
        "slow traffic loses its content, and then gets no score",
        [
            *running(),
            counter("invocations", (160, 0.5), **AGENT_LABELS),
            counter("invocations_without_content", (48, 0), (112, 0.5), **AGENT_LABELS),
            counter("invocations_unscored", (48, 0), (112, 0.5), reason="skipped", **AGENT_LABELS),
            *graded((48, 0.5, 0), (112, 0.5, 1), against="skipped"),
        ],
        [
            At("20h", quiet=["TracegradeContentMissing", "TracegradeNothingScored"]),
            At(
                "37h15m",
                [
                    of_agent("TracegradeNothingScored", "got no score in the last 1d, from 48 invocations"),
                    of_agent(
                        "TracegradeContentMissing", "sent no message content in 100% of its invocations in the last 1d"
                    ),
                ],
            ),
        ],
        "15m",
    ),
    Case(
        "content that was never sent, and traffic outside the sample, are choices",
        [
            *running(),
            counter("invocations", (12, 100), **AGENT_LABELS),
            counter("invocations_without_content", (12, 100), **AGENT_LABELS),
            counter("invocations_unscored", (12, 100), reason="sampled_out", **AGENT_LABELS),
        ],
        [At("60m", quiet=["TracegradeContentMissing", "TracegradeNothingScored"])],
        "5m",
    ),
    Case(
        "turns that no check applies to are no lack of coverage, and burn no objective",
        [
            *running(),
            counter("invocations", (24, BUSY), **AGENT_LABELS),
            counter("invocations_unscored", (24, 0), reason="skipped", **AGENT_LABELS),
            *graded((6, BUSY, 0), (18, BUSY, 1), against="skipped"),
        ],
        [At("110m", quiet=["TracegradeNothingScored", "TracegradeEvaluatorErrors", "TracegradeObjectiveBurning"])],
        "5m",
    ),
    Case(
        "a busy evaluator errs now and then, then often, then recovers",
        [*running(), *graded((6, BUSY, 0.01), (6, BUSY, 0.5), (6, BUSY, 0), evaluator="judge", against="error")],
        [
            At("30m", quiet=["TracegradeEvaluatorErrors"]),
            At("55m", [erring("50%", "15m")]),
            At("75m", quiet=["TracegradeEvaluatorErrors"]),
        ],
        "5m",
    ),
    Case(
        "an agent that soon gets a place is quiet, and those that stay without one warn",
        [*running(), series("tracegrade_agents_unwatched", "1x3 stale _x10 3x20", service="shop")],
        [
            At("12m", quiet=["TracegradeAgentsUnwatched"]),
            At(
                "30m",
                [
                    Fires(
                        "TracegradeAgentsUnwatched",
                        "Agents of shop that are not watched for regressions: 3",
                        {"service": "shop"},
                    )
                ],
            ),
        ],
    ),
    Case(
        "a slow evaluator errs",
        [*running(), *graded((48, 0.5, 0.5), evaluator="judge", against="error")],
        [At("4h", quiet=["TracegradeEvaluatorErrors"]), At("12h", [erring("50%", "1d")])],
        "15m",
    ),
]

HEALTH = [
    Case(
        "a restart is quiet, one replica down warns, and both down is an outage",
        [*running("1 1 stale 1x1 stale _x30"), *running("1 1 stale 1x16 stale _x9", "b")],
        [
            At("2m", quiet=["TracegradeDown"]),
            At(
                "16m",
                [Fires("TracegradeReplicaDown", "Replicas of tracegrade that are down or cut off from the store: 1")],
                quiet=["TracegradeDown"],
            ),
            At("22m", [down(2)], quiet=["TracegradeReplicaDown"]),
        ],
    ),
    Case(
        "a refused config warns until it is mended, unless that is soon",
        [
            *running(),
            series("tracegrade_config_last_reload_successful", "1 0 0 1 0x7 1x3", "a"),
            series("tracegrade_config_last_reload_successful", "1x15", "b"),
        ],
        [
            At("2m", quiet=["TracegradeConfigRefused"]),
            At("10m", [Fires("TracegradeConfigRefused", "Replicas of tracegrade that refused a changed config: 1")]),
            At("13m", quiet=["TracegradeConfigRefused"]),
        ],
    ),
    Case("a job with no target is an outage", [series("up", "1x5", job="other")], [At("3m", [down(0)])]),
    Case(
        "a failing store fires once, and its refusals do not outlast it",
        [*running(store="1 0 1 0x9 1x9"), counter("requests_refused", (3, 0), (10, 50), (9, 0), reason="unavailable")],
        [
            At("1m", quiet=["TracegradeStoreFailing"]),
            At(
                "12m",
                [
                    Fires(
                        "TracegradeStoreFailing",
                        "tracegrade's store is failing: 0 of 1 replicas can use it",
                        severity="critical",
                    )
                ],
            ),
            At("20m", quiet=["TracegradeStoreFailing", "TracegradeSpansRefused"]),
        ],
    ),
    Case(
        "a large backlog is quiet while it moves or drains, and is not summed over replicas",
        [
            *running(),
            *(series("tracegrade_backlog", "5000x40", each, stage="evaluate") for each in "ab"),
            *(series("tracegrade_backlog_lag_seconds", "1x14 60+60x9 550-50x9", each) for each in "ab"),
            series("tracegrade_backlog", "900 700 " * 20, stage="detect"),
            series("tracegrade_backlog", "1+500x40", stage="slow"),  # Conversations that wait for quiet.
        ],
        [
            At("14m", quiet=["TracegradeBacklogGrowing"]),
            At("24m", [behind(5000, "evaluate")]),
            At("30m", quiet=["TracegradeBacklogGrowing"]),
        ],
    ),
    Case(
        "a slow evaluator cannot keep up",
        [
            *running(),
            series("tracegrade_backlog", "80x40", stage="slow"),
            series("tracegrade_slow_lag_seconds", "0+60x29 0x10"),
        ],
        [
            At("18m", quiet=["TracegradeBacklogGrowing"]),
            At("23m", [behind(80, "slow")]),
            At("32m", quiet=["TracegradeBacklogGrowing"]),
        ],
    ),
    Case(
        "the detectors are stuck",
        [*running(), series("tracegrade_backlog", "0x4 3x20", stage="detect")],
        [At("12m", quiet=["TracegradeBacklogGrowing"]), At("22m", [behind(3, "detect")])],
    ),
    Case(
        "the detectors move, but fall behind",
        [*running(), series("tracegrade_backlog", growing(*[(2, 1600), (1, -200)] * 8), stage="detect")],
        [At("21m", [behind(21000, "detect")])],
    ),
    Case(
        "one stray request is quiet, and repeated refusals fire",
        [
            *running(),
            counter("requests_refused", (1, 0), (1, 1), (30, 0), reason="malformed"),
            counter("requests_refused", (10, 0), (5, 2), (17, 0), reason="too_large"),
            counter("traces_dropped", (10, 0), (1, 1), (21, 0), reason="set_aside"),
        ],
        [At("9m", quiet=["TracegradeSpansRefused"]), At("20m", [refused("too_large", 10), refused("set_aside", 1)])],
    ),
]

CASES = [*REGRESSIONS, *OBJECTIVES, *LEAKS, *COVERAGE, *HEALTH]
