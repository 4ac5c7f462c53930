"""Trains a model on stored labels, and writes it if it is better than chance."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from tracegrade.errors import InputError
from tracegrade.store.database import Database
from tracegrade.store.filter import Filter
from tracegrade.store.search import scan
from tracegrade.workflows.train.agreement import Agreement, agreement_of
from tracegrade.workflows.train.fitting import Example, cross_validate, fit
from tracegrade.workflows.train.labels import REVIEW, Labelled, labelled_turns
from tracegrade.workflows.train.quality import Quality, points_of, quality_of
from tracegrade_evals import Learned
from tracegrade_evals.learned import Model, Training

MIN_OF_EACH = 10
_ENOUGH_OF_EACH = 100


@dataclass
class TrainingReport:
    """What `train` found. This is also its JSON."""

    source: str
    good: int
    bad: int
    conversations: int
    left_out: int
    """Labelled turns whose answer or tool calls were not recorded whole."""
    quality: Quality | None = None
    refusal: str | None = None
    """Why there is no model, and what would help."""
    previous: Agreement | None = None
    """How the model that was in the file does on the labels that came since."""


def train(database: Database, source: str, wanted: Filter, limit: int, out: Path) -> TrainingReport:
    previous = _model_in(out)
    report, model = train_on(islice(labelled_turns(database, source, wanted), limit), source)
    if not report.conversations and not report.left_out:
        raise InputError(_no_labels(database, source, wanted))
    if previous and previous.fitted.training.source == source:
        report.previous = agreement_of(database, "The earlier model", previous, wanted)
    if model:
        _write(model, out)
    return report


def train_on(turns: Iterable[Labelled], source: str) -> tuple[TrainingReport, Model | None]:
    examples, left_out = [], 0
    for turn in turns:
        if any(map(turn.invocation.lacks, Learned.needs)):
            left_out += 1
        else:
            examples.append(Example.of(turn))
    good = sum(each.good for each in examples)
    report = TrainingReport(source, good, len(examples) - good, len({each.conversation for each in examples}), left_out)
    rarer, count = _rarer_label(examples)
    if count < MIN_OF_EACH:
        report.refusal = (
            f"Conversations with a {rarer} label: {count}. Training needs {MIN_OF_EACH} of each kind, "
            f"and does well from about {_ENOUGH_OF_EACH}."
        ) + " `tracegrade doctor` says why turns lack their answer or tool calls." * bool(left_out)
        return report, None
    inverse_penalty, chances = cross_validate(examples)
    predictions = ((each.conversation, each.good, chance) for each, chance in zip(examples, chances, strict=True))
    report.quality = quality_of(points_of(predictions))
    auroc = report.quality.auroc
    if auroc.low <= 0.5:
        report.refusal = f"It is no better than chance: the AUROC's interval reaches down to {auroc.low:.2f}. " + (
            f"More labels would help most, above all {rarer} ones, which only {count} conversations have."
            if count < _ENOUGH_OF_EACH
            else "The labels may rest on something that the traces do not show. Train one agent at a time, with "
            "--service or --agent, or use labels that judge the answer itself, such as reviews or a judge's."
        )
        return report, None
    training = Training(
        source=source,
        auroc=(round(auroc.value, 3), round(auroc.low, 3), round(auroc.high, 3)),
        since=min(each.began for each in examples),
        traces=tuple(sorted({each.trace for each in examples})),
    )
    return report, fit(examples, inverse_penalty, training)


def _rarer_label(examples: Sequence[Example]) -> tuple[str, int]:
    """Return the label that fewer conversations have, and their number."""
    counts = {
        name: len({each.conversation for each in examples if each.good is good})
        for name, good in (("bad", False), ("good", True))
    }
    return min(counts.items(), key=lambda item: item[1])


def _no_labels(database: Database, source: str, wanted: Filter) -> str:
    latest = list(islice(scan(database, wanted, oldest_first=False), 1000))
    if not latest:
        return "no stored invocation matches"
    if source == REVIEW:
        return "no invocation that matches has been reviewed as good or bad"
    names = sorted({result.evaluator for record in latest for result in record.results if result.score is not None})
    return f"no invocation that matches has a score from {source!r}; --from takes {', '.join([*names, REVIEW])}"


def _model_in(path: Path) -> Learned | None:
    try:
        return Learned(model=path)
    except ValidationError:
        return None


def _write(model: Model, out: Path) -> None:
    """Replace the file in one step, as a running service may read it at any moment."""
    out = out.resolve()
    draft = out.with_name(f".{out.name}.{os.getpid()}")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(model.model_dump_json() + "\n", encoding="utf-8")
        draft.replace(out)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise InputError(f"{out}: {error.strerror}") from error
