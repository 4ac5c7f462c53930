"""A frozen dataclass sets each field by a call of its own, which is most of the cost of making one."""

from __future__ import annotations

import inspect
from dataclasses import MISSING, fields
from functools import update_wrapper
from typing import Any, TypeVar

Frozen = TypeVar("Frozen", bound=type[Any])


def quick_init(cls: Frozen) -> Frozen:
    """Give the class an `__init__` with the same signature, which fills the instance's dict directly.

    Like `dataclass`, it writes the method's source. It does not call a `__post_init__`.
    """
    original = cls.__init__
    declared = inspect.signature(original).parameters
    scope: dict[str, Any] = {}
    parameters = [each.name for each in fields(cls) if not each.kw_only]
    if by_keyword := [each.name for each in fields(cls) if each.kw_only]:
        parameters += ["*", *by_keyword]
    lines = [f"def __init__(self, {', '.join(parameters)}):", "_values = self.__dict__"]
    for each in fields(cls):
        name = value = each.name
        if each.default_factory is not MISSING:
            scope[f"_new_{name}"], scope["_absent"] = each.default_factory, declared[name].default
            value = f"_new_{name}() if {name} is _absent else {name}"
        lines.append(f"_values[{name!r}] = {value}")
    exec("\n ".join(lines), scope)
    cls.__init__ = update_wrapper(scope["__init__"], original)
    cls.__init__.__defaults__, cls.__init__.__kwdefaults__ = original.__defaults__, original.__kwdefaults__
    return cls
