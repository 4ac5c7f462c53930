"""Tells the calls that move something by one step, such as a key press, and so are meant to be repeated."""

from __future__ import annotations

from collections.abc import Mapping

from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.text.call_names import name_words, only_reads
from tracegrade_evals.text.flatten import flatten
from tracegrade_evals.text.words import word_set, words
from tracegrade_evals.trajectory.call_outcome import failed

_STEPS = word_set(
    "press keypress keystroke hotkey keyboard scroll swipe wheel zoom undo redo step skip increment decrement"
)
_DIRECTIONS = word_set("up down left right back north south east west")
_STEPS_IF_ALONE = (("key",), ("send", "keys"))
_STUCK = word_set("no not nothing already unchanged end bottom top")
_LONGEST_RECEIPT = 48


def takes_a_step(call: ToolCall) -> bool:
    """Say whether the call is such a step, and got a mere receipt, which cannot show how far things have moved."""
    if only_reads(call.name) or failed(call):
        return False
    args = call.args if isinstance(call.args, Mapping) else {}
    # Tools that work a whole computer take the deed as an argument.
    deed = name_words(action if isinstance(action := args.get("action"), str) and action else call.name)
    has_direction = "direction" in args or not _DIRECTIONS.isdisjoint(deed[-1:])
    if _STEPS.isdisjoint(deed) and deed not in _STEPS_IF_ALONE and not has_direction:
        return False
    receipt = flatten(call.result)
    return len(receipt) <= _LONGEST_RECEIPT and _STUCK.isdisjoint(words(receipt))
