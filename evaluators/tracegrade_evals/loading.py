"""Finds the evaluator that a config's `type` names."""

from __future__ import annotations

import contextlib
import difflib
import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from tracegrade_evals.catalog import BUILT_IN
from tracegrade_evals.evaluator import Evaluator


class LoadError(Exception):
    """The message names the cause."""


def find_evaluator(type_name: str, folder: Path) -> type[Evaluator]:
    """Resolve a built-in's name, `FILE.py:NAME` or `MODULE:NAME`. Files and modules are looked for in `folder`."""
    if type_name in BUILT_IN:
        return BUILT_IN[type_name]
    source, colon, attribute = type_name.rpartition(":")
    if not colon:
        close = difflib.get_close_matches(type_name, BUILT_IN, 1)
        advice = f"did you mean {close[0]}?" if close else "name your own as FILE.py:NAME or MODULE:NAME"
        raise LoadError(f"there is no evaluator {type_name!r}; {advice}")
    found = getattr(_imported(source, folder), attribute, None)
    if found is None:
        raise LoadError(f"{source} has no {attribute!r}")
    if not (isinstance(found, type) and issubclass(found, Evaluator)):
        raise LoadError(f"{type_name} is not a subclass of tracegrade_evals.Evaluator")
    return found


def _imported(source: str, folder: Path) -> ModuleType:
    file = (folder / source).resolve() if source.endswith(".py") else None
    if file and not file.is_file():
        raise LoadError(f"there is no file {file}")
    if (search := str(file.parent if file else folder)) not in sys.path:
        sys.path.append(search)
    try:
        # Standard output is for results.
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
