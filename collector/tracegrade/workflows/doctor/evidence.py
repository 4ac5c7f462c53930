"""Finds what a service's invocations lack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from tracegrade.store.record import Record
from tracegrade.workflows.doctor.fixes import CUT_SHORT, DOUBTS, Fixes
from tracegrade.workflows.doctor.report import EvaluatorCounts, Finding, Presence
from tracegrade_evals import Invocation, Need, Outcome

_CONTENT = (Need.USER_TEXT, Need.RESPONSE, Need.TOOL_ARGS, Need.TOOL_RESULTS, Need.INSTRUCTIONS, Need.CONTEXT)
_DOUBTED = (*_CONTENT, Need.TOOL_CALLS)


def _has_content(invocation: Invocation) -> bool:
    return invocation.user_text is not None or invocation.final_response is not None


def _if_it_calls_tools(has: Callable[[Invocation], bool]) -> Callable[[Invocation], bool | None]:
    return lambda invocation: has(invocation) if invocation.tool_calls else None


# Each gives None for an invocation that could not have it.
_PRESENCE: dict[str, Callable[[Invocation], bool | None]] = {
    "content": _has_content,
    "tool arguments": _if_it_calls_tools(lambda i: all(call.args is not None for call in i.tool_calls)),
    "tool results": _if_it_calls_tools(lambda i: all(c.has_result or c.delegation or c.held for c in i.tool_calls)),
    "tool definitions": _if_it_calls_tools(lambda i: not i.lacks(Need.TOOL_DEFINITIONS)),
    "instructions": lambda i: i.instructions is not None,
    "tokens": lambda i: not i.lacks(Need.USAGE),
    "session id": lambda i: i.session_id is not None,
    "version": lambda i: i.version is not None,
    "environment": lambda i: i.environment is not None,
    "all spans": lambda i: not i.partial,
}


def what_arrives(records: Sequence[Record]) -> list[Presence]:
    counts = {name: Counter(has(record.invocation) for record in records) for name, has in _PRESENCE.items()}
    return [Presence(name, n[True], n[True] + n[False]) for name, n in counts.items() if n[True] + n[False]]


def evaluator_counts(records: Sequence[Record]) -> list[EvaluatorCounts]:
    counts: dict[str, EvaluatorCounts] = {}
    skips: Counter[tuple[str, str | None]] = Counter()
    for result in (result for record in records for result in record.results):
        count = counts.setdefault(result.evaluator, EvaluatorCounts(result.evaluator))
        count.scored += result.score is not None
        count.errors += result.outcome is Outcome.ERROR
        if result.not_applicable:
            count.not_applicable += 1
        elif result.outcome is Outcome.SKIPPED:
            count.skipped += 1
            skips[result.evaluator, result.reason] += 1
    for (evaluator, reason), _ in reversed(skips.most_common()):
        counts[evaluator].commonest_skip = reason
    return list(counts.values())


def evidence_findings(records: Sequence[Record], fixes: Fixes, *, external: bool) -> Iterator[Finding]:
    """`external` says that the service keeps content in external storage, which has a finding of its own."""

    def finding(code: str, lacking: Sequence[Record], what: str, fix: str, *needs: Need) -> Iterator[Finding]:
        if lacking:
            codes = {f"missing_{need}" for need in needs}
            skipping = sorted({r.evaluator for record in lacking for r in record.results if r.code in codes})
            costs_scores = (skipping and code != "interrupted") or code in ("no_content", "partial", "no_evaluator")
            summary = f"{len(lacking)} of {len(records)} invocations {what}"
            yield Finding(code, "problem" if costs_scores else "advice", summary, fix, skipping)

    def without(name: str, among: Sequence[Record] = records) -> list[Record]:
        return [record for record in among if _PRESENCE[name](record.invocation) is False]

    yield from finding("no_content", without("content"), "carry no message content", fixes.content, *_CONTENT)
    # What follows from content being off is not reported a second time.
    with_content = [record for record in records if _has_content(record.invocation)]
    no_tool_data = [r for r in with_content if without("tool results", [r]) or without("tool arguments", [r])]
    what = "lack a tool's arguments or result"
    yield from finding("no_tool_results", no_tool_data, what, fixes.tool_results, Need.TOOL_ARGS, Need.TOOL_RESULTS)
    inline = set(_CONTENT) - {Need.INSTRUCTIONS} if external else _CONTENT
    cut = [r for r in with_content if not r.invocation.partial and r.invocation.incomplete.intersection(inline)]
    cut = [record for record in cut if not record.invocation.doubts]
    for code, (what, fix) in DOUBTS.items():
        yield from finding(code, [r for r in records if code in r.invocation.doubts], what, fix, *_DOUBTED)
    yield from finding("cut_short", cut, "have content that was cut short", CUT_SHORT, *_CONTENT)
    what = "lack spans, and so stay out of the rates"
    yield from finding("partial", without("all spans"), what, fixes.lost_spans, Need.TOOL_CALLS)
    what = "have no session id, so their turns cannot be linked"
    yield from finding("no_session", without("session id"), what, fixes.session, Need.HISTORY)
    what = "lack the tool definitions, so arguments cannot be checked against their schema"
    undefined = without("tool definitions", with_content)
    yield from finding("no_tool_definitions", undefined, what, fixes.tool_definitions, Need.TOOL_DEFINITIONS)
    what = "have no version, so a regression cannot be tied to a release"
    yield from finding("no_version", without("version"), what, fixes.version)
    for reason, what, fix in (
        (
            "no_evaluator",
            "match no evaluator",
            "Check default_evaluators and each evaluator's where: key in the config.",
        ),
        ("sampled_out", "are outside the sample", "Raise traces.sample_rate, or the evaluators' own sample_rate."),
    ):
        yield from finding(reason, [record for record in records if record.unscored == reason], what, fix)
    errors = {r.evaluator: r.reason for record in records for r in record.results if r.outcome is Outcome.ERROR}
    for evaluator, cause in errors.items():
        yield Finding("evaluator_error", "problem", f"{evaluator} ends in error", f"Fix its cause: {cause}")
