"""Reads a config file."""

from __future__ import annotations

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from yaml.reader import ReaderError

from tracegrade.config.environment import PREFIX, with_environment
from tracegrade.config.model import Config, JudgeSection, Section
from tracegrade.config.objectives import objectives_in_force
from tracegrade.config.problems import describe
from tracegrade.errors import InputError
from tracegrade.grading.checks import checks_of
from tracegrade.grading.references import References

_INVISIBLE = {"\t": "YAML takes spaces, not tabs", "\xa0": "replace the no-break space with a plain one"}


class _Loader(yaml.SafeLoader):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        # Skip every leading byte order mark: converting a file that has one can add a second.
        while self.peek() == "\ufeff":
            self.forward()

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Refuse a repeated key, which would silently drop the first."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"the key {key.value} is repeated", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def load_config(path: Path | None) -> Config:
    """Return the config, with every evaluator and evalset in it known to load."""
    variables = sorted(name for name in os.environ if name.startswith(PREFIX))
    if path is None and not variables:
        return Config()
    source = " with ".join(filter(None, [str(path or ""), ", ".join(variables)]))
    try:
        config = _validated(with_environment(_read_yaml(path) if path else None, os.environ))
        config = config.located_in(path.absolute().parent) if path else config
        objectives_in_force(config.objectives, References(config, checks_of(config)).evaluator_names)
    except InputError as error:
        raise InputError("\n".join(f"{source}: {line}" for line in str(error).splitlines())) from error
    return config


def _validated(document: Any) -> Config:
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        known = {key for section in Section.__subclasses__() for key in section.model_fields}
        known.update(JudgeSection.model_fields)
        raise InputError(describe(error, known)) from error


def _fault_at(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    if mark is None:
        return str(error.problem)
    nearby = "".join((mark.buffer or "").splitlines()[max(0, mark.line - 1) : mark.line + 1])
    hints = [hint for char, hint in _INVISIBLE.items() if char in nearby]
    return "; ".join([f"line {mark.line + 1}: {error.problem}", *hints])


def _read_yaml(path: Path) -> Any:
    try:
        data = path.read_bytes()
        return yaml.load(data, _Loader)
    except OSError as error:
        raise InputError(error.strerror) from error
    except yaml.MarkedYAMLError as error:
        raise InputError(_fault_at(error)) from error
    except (yaml.YAMLError, ValueError) as error:
        if isinstance(error, ReaderError) and error.encoding != "unicode":
            line = data.count(b"\n", 0, error.position) + 1
            raise InputError(f"line {line}: this is not UTF-8; save the file as UTF-8") from error
        raise InputError(f"not YAML: {str(error).splitlines()[0]}") from error
