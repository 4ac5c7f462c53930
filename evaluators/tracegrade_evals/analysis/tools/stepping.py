"""Tells the calls that move something by one step, such as a key press, and so are meant to be repeated."""

from __future__ import annotations

from collections.abc import Mapping

from tracegrade_evals.analysis.outcomes.calls import failed
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.tools.actions import kinds_of, stem
from tracegrade_evals.analysis.tools.names import name_words, only_reads
from tracegrade_evals.invocation import ToolCall
from tracegrade_evals.lexicon import word_set

_STEPS = word_set(
    "press keypress keystroke hotkey keyboard scroll swipe wheel zoom undo redo step skip increment decrement"
)
_DIRECTIONS = word_set("up down left right back north south east west")
# After other words a direction moves nothing: `top_up`, `roll_back`.
_MOVES = word_set("move go walk turn pan page arrow key cursor nudge navigate volume brightness")
_ALSO_IN_STEPS = word_set("move send forward")
_STEPS_IF_ALONE = (("key",), ("send", "keys"))
_STUCK = word_set("no not nothing already unchanged end bottom top cannot unable blocked")
_STUCK_PHRASES = ("can t", "couldn t", "didn t", "moved false", "scrolled false", "changed false")
_LONGEST_RECEIPT = 48


def takes_a_step(call: ToolCall) -> bool:
    """Say whether the call is such a step, and got a mere receipt, which cannot show how far things have moved."""
    if only_reads(call.name) or failed(call):
        return False
    args = call.args if isinstance(call.args, Mapping) else {}
    # Tools that work a whole computer take the deed as an argument.
    deed = name_words(action if isinstance(action := args.get("action"), str) and action else call.name)
    if not _names_a_step(deed, "direction" in args):
        return False
    receipt = flatten(call.result)
    if len(receipt) > _LONGEST_RECEIPT:
        return False
    said = words(receipt)
    # A receipt may repeat the request: "Pressed End".
    is_stuck = bool(_STUCK.intersection(said).difference(words(flatten(args))))
    return not (is_stuck or any(f" {phrase} " in f" {' '.join(said)} " for phrase in _STUCK_PHRASES))


def _names_a_step(deed: tuple[str, ...], has_direction: bool) -> bool:
    # In `create_zoom_meeting` and `run_step` another verb says what is done.
    if any(kinds_of(stem(word)) for word in deed if word not in _ALSO_IN_STEPS):
        return False
    if not _STEPS.isdisjoint(deed) or deed in _STEPS_IF_ALONE:
        return True
    if _DIRECTIONS.isdisjoint(deed[-1:]):
        return has_direction and not _MOVES.isdisjoint(deed)
    return len(deed) == 1 or not _MOVES.isdisjoint(deed)
