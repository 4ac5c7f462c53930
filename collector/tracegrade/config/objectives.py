"""Decides which pass-rate objectives a config has."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from tracegrade.config.model import Objective
from tracegrade.errors import InputError

_DEFAULT = {"completed": Objective(target=0.99)}


def objectives_in_force(
    written: Mapping[str, Objective] | None, evaluators: Collection[str]
) -> Mapping[str, Objective]:
    if written is None:
        return {name: objective for name, objective in _DEFAULT.items() if name in evaluators}
    for name, objective in written.items():
        if (evaluator := objective.evaluator or name) not in evaluators:
            raise InputError(
                f"objectives.{name}: no evaluator called {evaluator!r} is on, so this would never alert; "
                f"set `evaluator` to one of: {', '.join(sorted(evaluators)) or '(none is on)'}"
            )
    return written
