"""Finds the evaluator that a config's `type` names, and other users' code by name."""

from __future__ import annotations

import contextlib
import difflib
import hashlib
import importlib
import importlib.util
import sys
from importlib.metadata import entry_points
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from tracegrade_evals.catalog import BUILT_IN
from tracegrade_evals.evaluator import Evaluator
from tracegrade_evals.functions import as_evaluator

ENTRY_POINT_GROUP = "tracegrade.evaluators"


class LoadError(Exception):
    """An evaluator or function could not be loaded. The message names the cause."""


def installed_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


def find_evaluator(type_name: str, folder: Path) -> type[Evaluator]:
    """Resolve a built-in or installed name, `FILE.py:NAME` or `MODULE:NAME`, looking for the last two in `folder`."""
    if type_name in BUILT_IN:
        return BUILT_IN[type_name]
    found = load_object(type_name if ":" in type_name else _installed(type_name), folder)
    if isinstance(found, type) and issubclass(found, Evaluator):
        if found.evaluate is Evaluator.evaluate:
            raise LoadError(f"{type_name} does not implement evaluate()")
        return found
    if not callable(found) or isinstance(found, type | Evaluator):
        raise LoadError(f"{type_name} is neither a function nor a subclass of tracegrade_evals.Evaluator")
    try:
        return as_evaluator(found)
    except (TypeError, NameError, ValueError) as error:
        raise LoadError(f"{type_name} cannot be an evaluator: {error}") from error


def load_object(name: str, folder: Path) -> Any:
    """Import and return what `FILE.py:NAME` or `MODULE:NAME` names, looking for it in `folder` too."""
    source, _, attribute = name.rpartition(":")
    try:
        return attrgetter(attribute)(_import_source(source, folder))
    except AttributeError:
        raise LoadError(f"{source} has no {attribute!r}") from None


def _installed(name: str) -> str:
    """Return the `MODULE:NAME` that an installed package registers under that name."""
    for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return f"{entry_point.module}:{entry_point.attr or name}"
    close = difflib.get_close_matches(name, [*BUILT_IN, *installed_names()], 1)
    advice = f"did you mean {close[0]}?" if close else "name your own as FILE.py:NAME or MODULE:NAME"
    raise LoadError(f"there is no evaluator {name!r}; {advice}")


def _import_source(source: str, folder: Path) -> ModuleType:
    file = (folder / source).resolve() if source.endswith(".py") else None
    if file and not file.is_file():
        raise LoadError(f"there is no file {file}")
    if (search := str(file.parent if file else folder)) not in sys.path:
        sys.path.append(search)
    try:
        # Send what the module prints to standard error, as standard output is for results.
        with contextlib.redirect_stdout(sys.stderr):
            return _import_file(file) if file else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise LoadError(f"importing {source} failed: {type(error).__name__}: {error}") from error


def _import_file(file: Path) -> ModuleType:
    # Named by path and content, so that equal file names do not clash and an edited file is read again.
    name = f"{file.stem}_{hashlib.blake2b(bytes(file) + file.read_bytes(), digest_size=6).hexdigest()}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
