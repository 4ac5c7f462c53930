"""Makes frozen dataclasses cheaper to create."""

from __future__ import annotations

from dataclasses import MISSING, fields
from functools import update_wrapper
from typing import Any, TypeVar

T = TypeVar("T")


def quick_init(cls: type[T]) -> type[T]:
    """Give a frozen dataclass an `__init__` that sets all fields at once. Its own makes a call for each.

    The class must have no slots and no `__post_init__`.
    """
    frozen: Any = cls
    original, members = frozen.__init__, fields(frozen)
    positional = [each.name for each in members if not each.kw_only]
    keywords = [each.name for each in members if each.kw_only]
    defaults = dict(zip(positional[::-1], (original.__defaults__ or ())[::-1], strict=False))
    defaults |= original.__kwdefaults__ or {}
    factories = {each.name: each.default_factory for each in members if each.default_factory is not MISSING}
    values = {each.name: each.name for each in members}
    values |= {name: f"_factories[{name!r}]() if {name} is _defaults[{name!r}] else {name}" for name in factories}
    parameters = ", ".join(["self", *positional, *(["*", *keywords] if keywords else [])])
    items = ", ".join(f"{name!r}: {value}" for name, value in values.items())
    scope: dict[str, Any] = {"_set": object.__setattr__, "_factories": factories, "_defaults": defaults}
    exec(f"def __init__({parameters}): _set(self, '__dict__', {{{items}}})", scope)  # as `dataclasses` does
    init = scope["__init__"]
    init.__defaults__, init.__kwdefaults__ = original.__defaults__, original.__kwdefaults__
    frozen.__init__ = update_wrapper(init, original)
    return cls
