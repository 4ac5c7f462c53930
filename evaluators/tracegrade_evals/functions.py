"""Turns a plain function into an evaluator."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_type_hints, overload

from pydantic import Field

from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.invocation import Invocation, Need, Reference

_Function = Callable[..., Any]
_RESERVED_NAMES = {"name", *(attribute for attribute in vars(Evaluator) if not attribute.startswith("_"))}


@overload
def as_evaluator(function: _Function, /) -> type[Evaluator]: ...
@overload
def as_evaluator(
    *,
    threshold: float = ...,
    needs: Iterable[Need | str] = ...,
    version: str = ...,
    codes: Iterable[str] = ...,
    slow: bool = ...,
    scope: Literal["invocation", "conversation"] = ...,
) -> Callable[[_Function], type[Evaluator]]: ...
def as_evaluator(
    function: _Function | None = None,
    /,
    *,
    threshold: float = 1.0,
    needs: Iterable[Need | str] = (),
    version: str = "1",
    codes: Iterable[str] = (),
    slow: bool = False,
    scope: Literal["invocation", "conversation"] = "invocation",
) -> Any:
    """Make an `Evaluator` class from a function, sync or async. Works as a decorator, with or without arguments.

    The first parameter takes the invocation. One named `reference` takes the reference, and is needed unless it has
    a default. The others become options, checked against their annotations.
    """
    if scope not in ("invocation", "conversation"):
        raise ValueError(f'scope must be "invocation" or "conversation", not {scope!r}')
    declared = {"version": version, "codes": _as_tuple(codes), "slow": slow, "scope": scope}
    needed = frozenset(map(Need, _as_tuple(needs)))

    def make(function: _Function) -> type[Evaluator]:
        return _class_of(function, threshold, needed, declared)

    return make(function) if function else make


def _as_tuple(given: Iterable[str]) -> tuple[str, ...]:
    """Return the items as a tuple. A single string is one item, not its letters."""
    return (given,) if isinstance(given, str) else tuple(given)


def _class_of(
    function: _Function, threshold: float, needs: frozenset[Need], declared: dict[str, Any]
) -> type[Evaluator]:
    name = getattr(function, "__name__", type(function).__name__)
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise TypeError(f"{name} must take the invocation as its first parameter")
    named = {p.name: p for p in parameters[1:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    wanted_reference = named.pop("reference", None)
    if wanted_reference and wanted_reference.default is wanted_reference.empty:
        needs |= {Need.REFERENCE}
    if clashes := sorted(_RESERVED_NAMES & named.keys()):
        raise TypeError(f"{name} cannot have an option called {clashes[0]}; rename it")

    def evaluate(self: Evaluator, invocation: Invocation, reference: Reference | None) -> Any:
        options = {option: getattr(self, option) for option in named}
        return function(invocation, **options, **({"reference": reference} if wanted_reference else {}))

    defaults = {option: p.default for option, p in named.items() if p.default is not p.empty}
    defaults["threshold"] = Field(defaults.get("threshold", threshold), ge=0, le=1)
    namespace = {
        "__module__": function.__module__,
        "__doc__": function.__doc__,
        "__annotations__": {**_option_types(function, named), "threshold": float},
        "name": name,
        "needs": needs,
        "evaluate": evaluate,
        **declared,
        **defaults,
    }
    return types.new_class(name, (Evaluator,), exec_body=lambda body: body.update(namespace))


def _option_types(function: _Function, options: dict[str, inspect.Parameter]) -> dict[str, Any]:
    """Resolve only the options' annotations: the others may name types that are imported for checking alone."""
    annotations = {option: Any if p.annotation is p.empty else p.annotation for option, p in options.items()}
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    return get_type_hints(types.SimpleNamespace(__annotations__=annotations), scope, include_extras=True)
