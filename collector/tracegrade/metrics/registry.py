"""The service's registry, with the metrics of its own health and of its judge."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from importlib.metadata import version

import prometheus_client
from prometheus_client import CollectorRegistry, Histogram

from tracegrade.ingest.otlp.chunks import Export, Rejection, Signal
from tracegrade.ingest.otlp.errors import RefusalError
from tracegrade.metrics.agents import BehaviourMetrics, QualityMetrics
from tracegrade.metrics.instruments import Instruments
from tracegrade.metrics.labels import AgentLabels
from tracegrade.metrics.regressions import RegressionGauges
from tracegrade.metrics.releases import ReleaseCounters
from tracegrade.metrics.tally import Tally
from tracegrade.store.part_queue import Backlog

_ACKNOWLEDGEMENT_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_JUDGE_SECOND_BOUNDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80)


class JudgeMetrics:
    """Counts the judge's requests, tokens and latency."""

    def __init__(self, registry: CollectorRegistry) -> None:
        make = Instruments(registry)
        self._requests = make.counter("judge_requests", "Requests to the judge, retries included", "outcome")
        self._tokens = make.counter("judge_tokens", "Tokens that the judge used", "evaluator", "type")
        self._budget = make.gauge("judge_budget_tokens", "The day's token budget, and its use", "type")
        self._seconds = Histogram(
            "tracegrade_judge_request_seconds", "The judge's latency", buckets=_JUDGE_SECOND_BOUNDS, registry=registry
        )

    def record(self, tally: Tally) -> None:
        for evaluator, request in tally.judge_requests:
            self._requests.labels(request.outcome).inc()
            self._seconds.observe(request.seconds)
            self._tokens.labels(evaluator, "input").inc(request.input_tokens)
            self._tokens.labels(evaluator, "output").inc(request.output_tokens)

    def record_budget(self, spent: int, daily: int) -> None:
        self._budget.labels("spent").set(spent)
        self._budget.labels("daily").set(daily)


class Metrics:
    """Every metric of the service. It lives in the parent process, to which workers send their tallies."""

    def __init__(self, max_label_sets: int) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        prometheus_client.ProcessCollector(registry=self.registry)
        self.regressions = RegressionGauges()
        self.registry.register(self.regressions)
        self._lock = threading.Lock()
        make, labels_of = Instruments(self.registry), AgentLabels(max_label_sets)
        releases = ReleaseCounters(labels_of)
        self.registry.register(releases)
        self.judge = JudgeMetrics(self.registry)
        behaviour = BehaviourMetrics(make, labels_of)
        quality = QualityMetrics(make, labels_of)
        self._labels_of, self._by_agent = labels_of, (make, releases, behaviour, quality)
        self._tallied = (self.judge, releases, behaviour, quality)

        make.gauge("build_info", "The running version", "version").labels(version("tracegrade")).set(1)
        self._received = {
            Signal.TRACES: make.counter("spans_received", "Spans acknowledged"),
            Signal.LOGS: make.counter("log_records_received", "Log records acknowledged"),
        }
        self._acknowledgement = Histogram(
            "tracegrade_acknowledgement_seconds",
            "Time from having a request's body to having committed it",
            buckets=_ACKNOWLEDGEMENT_BOUNDS,
            registry=self.registry,
        )
        self._rejected = make.counter("items_rejected", "Bad items of accepted requests", "signal", "reason")
        self._values_cut = make.counter("values_cut", "Attribute values that were too long to keep whole")
        self._scores = make.counter("outside_scores", "Scores from outside, by what became of them", "outcome")
        self.scores_unmatched = make.gauge("outside_scores_unmatched", "Scores that wait for their invocation")
        self._refused = make.counter("requests_refused", "Export requests refused whole", "reason")
        self._unreadable = make.counter("spans_unreadable", "Agent spans that were not understood")
        self._dropped = make.counter("traces_dropped", "Acknowledged traces that were not rebuilt", "reason")
        self._backfilled = make.counter("invocations_backfilled", "Old invocations, whose results are not counted")
        self._backlog = make.gauge("backlog", "Accepted work not yet finished", "stage")
        self._lag = make.gauge("backlog_lag_seconds", "How long the oldest ready trace has waited for a worker")
        self.slow_lag = make.gauge("slow_lag_seconds", "How long the oldest job of a slow evaluator has been due")
        self._deleted = make.counter("invocations_deleted", "Invocations that retention has deleted", "reason")
        self._reloads = make.counter("config_reloads", "Attempts to reload the config", "outcome")
        self._config_ok = make.gauge("config_last_reload_successful", "0 while a changed config has been refused")
        self._config_ok.set(1)
        self.learned_auroc = make.gauge("learned_auroc", "How well a model ranks labelled turns", "evaluator", "labels")
        self.store_bytes = make.gauge("store_bytes", "The size of what the store holds")
        self.store_up = make.gauge("store_up", "Whether the store answers")
        self.worker_restarts = make.counter("worker_restarts", "Worker processes that died or hung")

        # Start every known series at 0, as a counter that is first scraped at 1 shows no increase.
        for signal in Signal:
            for rejection in Rejection:
                self._rejected.labels(signal, rejection)
        for refusal in RefusalError.__subclasses__():
            self._refused.labels(refusal.reason)
        for outcome in ("applied", "refused"):
            self._reloads.labels(outcome)
        self.record_deletions({"age": 0, "size": 0})
        self.record_scores(accepted=0, refused=0, expired=0)
        self.record(Tally())
        self.record_backlog(Backlog())

    def record_export(self, export: Export, seconds: float) -> None:
        self._acknowledgement.observe(seconds)
        self._received[export.signal].inc(export.accepted)
        if export.values_cut:
            self._values_cut.inc(export.values_cut)
        for rejection, count in export.rejected.items():
            self._rejected.labels(export.signal, rejection).inc(count)
        if export.evaluations:
            refused = len(export.scores_refused)
            self.record_scores(accepted=len(export.evaluations) - refused, refused=refused)

    def record_scores(self, **by_outcome: int) -> None:
        for outcome, count in by_outcome.items():
            self._scores.labels(outcome).inc(count)

    def record_refusal(self, refusal: RefusalError) -> None:
        self._refused.labels(refusal.reason).inc()

    def record_backlog(
        self, backlog: Backlog, commit: int = 0, slow: int = 0, detect: int = 0, scores: int = 0
    ) -> None:
        stages = {"commit": commit, "assemble": backlog.waiting, "evaluate": backlog.ready + backlog.leased}
        for stage, count in {**stages, "slow": slow, "scores": scores, "detect": detect}.items():
            self._backlog.labels(stage).set(count)
        self._lag.set(backlog.lag_seconds)

    def record_deletions(self, by_reason: Mapping[str, int]) -> None:
        for reason, count in by_reason.items():
            self._deleted.labels(reason).inc(count)

    def record_reload(self, applied: bool) -> None:
        self._reloads.labels("applied" if applied else "refused").inc()
        self._config_ok.set(applied)

    def record(self, tally: Tally) -> None:
        with self._lock:
            self._unreadable.inc(tally.unreadable)
            self._backfilled.inc(tally.backfilled)
            self._dropped.labels("too_late").inc(tally.too_late)
            self._dropped.labels("set_aside").inc(tally.set_aside)
            for agent in self._labels_of.count(tally.invocations):
                for holder in self._by_agent:
                    holder.remove_agent(agent)
            for part in self._tallied:
                part.record(tally)
