"""Reports why invocations have no cost."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from tracegrade.store.record import Record
from tracegrade.workflows.doctor.report import Finding

_MODELS_NAMED = 5


def price_findings(records: Sequence[Record]) -> Iterator[Finding]:
    """`records` has the latest first. A model whose latest call had a price is not reported."""
    priced: dict[str, bool] = {}
    unpriced: Counter[str] = Counter()
    without_price = unrecorded = 0
    for usage in (record.invocation.usage for record in records):
        named = {used.model: used.cost_usd is not None for used in usage.models if used.model}
        lacking = [model for model, has in named.items() if not priced.setdefault(model, has) and not has]
        unpriced.update(lacking)
        without_price += bool(lacking)
        unrecorded += any(used.uncounted_calls or not used.model for used in usage.models)
    if models := [model for model, _ in unpriced.most_common(_MODELS_NAMED)]:
        more = f" and {len(unpriced) - len(models)} more" if len(unpriced) > len(models) else ""
        summary = f"{without_price} of {len(records)} invocations have no cost: no price is known for "
        entries = ", ".join(f"{json.dumps(model, ensure_ascii=False)}: {{input: USD, output: USD}}" for model in models)
        fix = f"Add to the config, in US dollars per million tokens, the line prices: {{{entries}}}"
        yield Finding("no_price", "advice", summary + ", ".join(models) + more, fix)
    if unrecorded:
        summary = f"{unrecorded} of {len(records)} invocations have no cost: a call lacks its model or its token counts"
        fix = "Record both on each model span. A streamed OpenAI call needs stream_options: {include_usage: true}."
        yield Finding("no_usage", "advice", summary, fix)
