"""The metrics that the service exports."""

from __future__ import annotations

import threading
from importlib.metadata import version

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from tracegrade.metrics.labels import OVERFLOW, Cap, SubjectLabels, label_value
from tracegrade.metrics.regressions import RegressionGauges
from tracegrade.metrics.tally import Tally
from tracegrade.otlp.chunks import Export, Rejection, Signal
from tracegrade.otlp.errors import RefusalError
from tracegrade.store.leases import Backlog
from tracegrade_evals import Outcome

_SUBJECT = ("service", "environment", "agent")
_SCORE_BUCKETS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1)
_MOST_CODES = 24


class Metrics:
    def __init__(self, most_label_sets: int) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        prometheus_client.ProcessCollector(registry=self.registry)
        self.regressions = RegressionGauges()
        self.registry.register(self.regressions)
        self._lock = threading.Lock()
        self._subject = SubjectLabels(most_label_sets)
        self._codes: dict[str, Cap] = {}

        self._gauge("build_info", "The running version", "version").labels(version("tracegrade")).set(1)
        self._received = {
            Signal.TRACES: self._counter("spans_received", "Spans acknowledged"),
            Signal.LOGS: self._counter("log_records_received", "Log records acknowledged"),
        }
        self._rejected = self._counter("items_rejected", "Bad items of accepted requests", "signal", "reason")
        self._refused = self._counter("requests_refused", "Export requests refused whole", "reason")
        self._unreadable = self._counter("spans_unreadable", "Agent spans that were not understood")
        self._dropped = self._counter("traces_dropped", "Acknowledged traces that were not rebuilt", "reason")
        self._invocations = self._counter("invocations", "Invocations rebuilt", *_SUBJECT)
        self._unscored = self._counter("invocations_unscored", "Invocations with no score", *_SUBJECT, "reason")
        self._evaluations = self._counter("evaluations", "Sampled evaluations", *_SUBJECT, "evaluator", "outcome")
        self._reasons = self._counter(
            "evaluation_reasons", "Evaluations that did not pass, by cause", *_SUBJECT, "evaluator", "outcome", "code"
        )
        self._score = Histogram(
            "tracegrade_score",
            "Sampled scores",
            (*_SUBJECT, "evaluator"),
            buckets=_SCORE_BUCKETS,
            registry=self.registry,
        )
        self._backlog = self._gauge("backlog", "Accepted work not yet finished", "stage")
        self._lag = self._gauge("backlog_lag_seconds", "How long the oldest ready trace has waited for a worker")
        self.store_up = self._gauge("store_up", "Whether the store answers")
        self.worker_restarts = self._counter("worker_restarts", "Worker processes that died or hung")

        # A counter first seen at 1 shows no increase, so every series that can be known starts at 0.
        for signal in Signal:
            for rejection in Rejection:
                self._rejected.labels(signal, rejection)
        for refusal in RefusalError.__subclasses__():
            self._refused.labels(refusal.reason)
        self.record(Tally())
        self.record_backlog(Backlog(), 0, 0)

    def record_export(self, export: Export) -> None:
        self._received[export.signal].inc(export.accepted)
        for rejection, count in export.rejected.items():
            self._rejected.labels(export.signal, rejection).inc(count)

    def record_refusal(self, refusal: RefusalError) -> None:
        self._refused.labels(refusal.reason).inc()

    def record_backlog(self, backlog: Backlog, requests: int, undetected: int) -> None:
        stages = {"commit": requests, "assemble": backlog.waiting, "evaluate": backlog.ready + backlog.leased}
        for stage, count in (*stages.items(), ("detect", undetected)):
            self._backlog.labels(stage).set(count)
        self._lag.set(backlog.lag_seconds)

    def record(self, tally: Tally) -> None:
        with self._lock:
            self._unreadable.inc(tally.unreadable)
            self._dropped.labels("too_late").inc(tally.too_late)
            self._dropped.labels("set_aside").inc(tally.set_aside)
            for (subject, evaluator, outcome, code), count in tally.outcomes.items():
                self._record_outcome(self._subject(subject), evaluator, outcome, code, count)
            for (subject, evaluator), scores in tally.scores.items():
                histogram = self._score.labels(*self._subject(subject), evaluator)
                # Only a bucket's last exemplar is kept, and attaching one is the dearer part.
                last = {round(score, 1): index for index, (score, _) in enumerate(scores)}
                for index, (score, trace_id) in enumerate(scores):
                    histogram.observe(score, {"trace_id": trace_id} if last[round(score, 1)] == index else None)
            for (subject, reason), count in tally.unscored.items():
                self._unscored.labels(*self._subject(subject), reason).inc(count)
            for subject, count in tally.invocations.items():
                self._invocations.labels(*self._subject(subject)).inc(count)

    def _record_outcome(
        self, labels: tuple[str, ...], evaluator: str, outcome: Outcome, code: str | None, count: int
    ) -> None:
        for each in Outcome:
            self._evaluations.labels(*labels, evaluator, each).inc(count if each is outcome else 0)
        if outcome is not Outcome.PASS:
            admitted = self._codes.setdefault(evaluator, Cap(_MOST_CODES)).admits(code)
            self._reasons.labels(*labels, evaluator, outcome, label_value(code) if admitted else OVERFLOW).inc(count)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"tracegrade_{name}_total", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"tracegrade_{name}", meaning, labels, registry=self.registry)
