"""Tells what an export did, and what its cases do not prove."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tracegrade.text import counted
from tracegrade.workflows.export.merging import Merge
from tracegrade_evals import Need


def summary(merge: Merge, left_out: Counter[str], ready_name: str, drafts_name: str, *, mask: bool) -> Iterator[str]:
    ready = [case for case in merge.added if not case.doubt]
    doubts = Counter(case.doubt for case in merge.added if case.doubt)
    yield f"{counted(len(ready), 'case')} added to {ready_name}."
    if doubts:
        yield f"{counted(doubts.total(), 'draft')} added to {drafts_name}, without the answers and calls in doubt:"
        yield from (f"  {count}: {doubt}" for doubt, count in doubts.most_common())
    if merge.present:
        yield f"{counted(merge.present, 'case')} already there, or deleted by hand."
    if merge.outdated:
        yield f"{counted(merge.outdated, 'unedited case')} taken out, as a review, result or later turn has come since."
    for place in merge.to_check:
        yield f"Check {place}: it was edited by hand and is kept, but its invocation failed or has a newer review."
    for reason, count in (+left_out).most_common():
        yield f"{counted(count, 'invocation')} left out: {reason}."
    if unreviewed := sum(not case.reviewed for case in ready):
        yield (
            f"Nobody reviewed {counted(unreviewed, 'case')}, or not every turn. Passing the checks does not prove an "
            "answer right; --reviewed-only leaves these out."
        )
    firsts = [record.invocation for case in ready if (record := case.turns[0].known.record)]
    if cut := sum(Need.HISTORY in invocation.incomplete for invocation in firsts):
        yield f"{counted(cut, 'case')} may lack earlier turns, which the telemetry did not show."
    if merge.added and not mask:
        yield "Nothing was masked: the files may hold personal data and secrets."
    elif merge.added:
        arguments = sorted({argument for case in merge.added for argument in case.masked_arguments})
        yield f"Masked arguments: {', '.join(arguments) or 'none'}. Masking can miss things, so read before you share."
    if merge.added:
        yield "A replay really runs the tools, with any stand-ins as arguments. Point the agent at test systems."
