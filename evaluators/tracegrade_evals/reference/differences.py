"""Puts into words how the calls that were made differ from those expected."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from tracegrade_evals.analysis.personal.sensitive import quote
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.reference.alignment import AlignmentStep, is_same, named_args
from tracegrade_evals.reference.call_comparison import ComparedCalls
from tracegrade_evals.result import Evidence, Score

CODES = ("missing_call", "wrong_arguments", "wrong_order", "extra_call")
_MAX_SHOWN = 3


class CallDifference(NamedTuple):
    """One way in which the actual calls differ from the expected ones."""

    code: Literal["missing_call", "wrong_arguments", "wrong_order", "extra_call"]
    call: ToolCall
    position: int | None = None
    """Among the compared calls."""
    expected: ToolCall | None = None
    arguments: Sequence[str] = ()
    """The names of those that differ."""


def differences_in(
    steps: Sequence[AlignmentStep], *, ignore_args: bool, allow_extra: bool = False
) -> list[CallDifference]:
    """List an alignment's differences. A call that is both missing and extra counts once, as out of order."""
    extra = {step.position: step.actual for step in steps if step.actual and not step.expected}
    found = []
    for _, expected, actual, index in (step for step in steps if step.kind != "same"):
        if expected is None:
            continue
        moved = next((at for at, call in extra.items() if is_same(expected, call, ignore_args)), None)
        if moved is not None:
            found.append(CallDifference("wrong_order", extra.pop(moved), moved))
            if actual:
                extra[index] = actual
        elif actual:
            wanted, given = named_args(expected), named_args(actual)
            names = [n for n in {**wanted, **given} if n not in wanted or n not in given or wanted[n] != given[n]]
            found.append(CallDifference("wrong_arguments", actual, index, expected, names))
        else:
            found.append(CallDifference("missing_call", expected))
    return found if allow_extra else found + [CallDifference("extra_call", call, at) for at, call in extra.items()]


def score_with_reason(score: float, differences: Sequence[CallDifference], calls: ComparedCalls) -> Score:
    """Return the score with a reason, a code and evidence for the first few differences."""
    if not differences:
        return Score(score)
    shown = differences[:_MAX_SHOWN]
    reason = _listed(map(_sentence, shown), len(differences), "; ")
    if any(difference.code in ("missing_call", "wrong_order") for difference in shown):
        reason += f" (expected: {_names(calls.expected)}; called: {_names(calls.actual)})"
    evidence = tuple(
        Evidence("tool_args" if code == "wrong_arguments" else "tool_call", index=calls.positions[index])
        for code, _, index, *_ in shown
        if index is not None
    )
    return Score(score, reason, code=shown[0].code, evidence=evidence)


def _sentence(difference: CallDifference) -> str:
    code, call, _, expected, names = difference
    if expected is None:
        fault = {"missing_call": "was not called", "wrong_order": "was called out of order"}
        return f"{quote(call.name)}({quote(call.args) if call.args else ''}) {fault.get(code, 'was not expected')}"
    if call.args and not isinstance(call.args, Mapping):
        return f"{quote(call.name)} was called with {quote(call.args)} instead of {quote(expected.args)}"
    faults = _argument_differences(named_args(expected), named_args(call), names)
    return f"{quote(call.name)} was called {_listed(faults, len(names), ', ')}"


def _argument_differences(
    wanted: Mapping[str, object], given: Mapping[str, object], names: Sequence[str]
) -> Iterator[str]:
    # A value is quoted with its name, by which a password is recognised and masked.
    for name in names:
        if name not in given:
            yield f"without {quote({name: wanted[name]})}"
        elif name not in wanted:
            yield f"with the unexpected {quote({name: given[name]})}"
        else:
            path, right, wrong = _narrowed(name, wanted[name], given[name])
            hint = ", which differs only in its spaces or Unicode form" if _look_alike(right, wrong) else ""
            yield f"with {quote({path: wrong})} instead of {quote({path: right})}{hint}"


def _look_alike(right: object, wrong: object) -> bool:
    """Say whether two texts read the same, as after pasting or saving on macOS. ADK takes them as unequal too."""
    if not (isinstance(right, str) and isinstance(wrong, str)):
        return False
    return unicodedata.normalize("NFKC", right).split() == unicodedata.normalize("NFKC", wrong).split()


def _narrowed(path: str, right: object, wrong: object) -> tuple[str, object, object]:
    """Descend to the only member that differs, since quoting a large value could truncate the difference."""
    while True:
        if isinstance(right, Mapping) and isinstance(wrong, Mapping) and right.keys() == wrong.keys():
            members = [(key, right[key], wrong[key]) for key in right]
        elif isinstance(right, list) and isinstance(wrong, list) and len(right) == len(wrong):
            members = list(zip(range(len(right)), right, wrong, strict=True))
        else:
            members = []
        unequal = [member for member in members if member[1] != member[2]]
        if len(unequal) != 1:
            return path, right, wrong
        key, right, wrong = unequal[0]
        path = f"{path}.{key}"


def _listed(items: Iterable[str], count: int, separator: str) -> str:
    more = [f"and {count - _MAX_SHOWN} more"] if count > _MAX_SHOWN else []
    return separator.join([*islice(items, _MAX_SHOWN), *more])


def _names(calls: Sequence[ToolCall]) -> str:
    return quote(", ".join(call.name for call in calls[:100]), 200) or "nothing"
