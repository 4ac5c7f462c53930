"""Reads the config from a YAML file and from environment variables."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Hashable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from yaml.reader import ReaderError

from tracegrade.config.model import Config, JudgeSection, Objective, Section
from tracegrade.config.scores import ScoreSetting
from tracegrade.errors import InputError
from tracegrade_evals import ToolSetting
from tracegrade_evals.validation import describe_errors

_ENV_PREFIX = "TRACEGRADE__"
_DEFAULT_OBJECTIVES = {"completed": Objective(target=0.99)}
_WHITESPACE_HINTS = {"\t": "YAML takes spaces, not tabs", "\xa0": "replace the no-break space with a plain one"}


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


def read_config(path: Path | None, validate: Callable[[Config], object]) -> Config:
    """Return the config. Each line of an InputError, including one from `validate`, names the file and variables."""
    variables = sorted(name for name in os.environ if name.startswith(_ENV_PREFIX))
    if path is None and not variables:
        return Config()
    source = " with ".join(filter(None, [str(path or ""), ", ".join(variables)]))
    try:
        config = _validated(_with_environment(_read_yaml(path) if path else None, os.environ))
        config = config.located_in(path.absolute().parent) if path else config
        validate(config)
    except InputError as error:
        raise InputError("\n".join(f"{source}: {line}" for line in str(error).splitlines())) from error
    return config


def _validated(document: Any) -> Config:
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        known = {key for section in Section.__subclasses__() for key in section.model_fields}
        known.update(JudgeSection.model_fields, ToolSetting.model_fields, ScoreSetting.model_fields)
        raise InputError(describe_errors(error, known)) from error


def _describe_yaml_error(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    if mark is None:
        return str(error.problem)
    nearby = "".join((mark.buffer or "").splitlines()[max(0, mark.line - 1) : mark.line + 1])
    hints = [hint for char, hint in _WHITESPACE_HINTS.items() if char in nearby]
    return "; ".join([f"line {mark.line + 1}: {error.problem}", *hints])


def _read_yaml(path: Path) -> Any:
    try:
        data = path.read_bytes()
        return yaml.load(data, _Loader)
    except OSError as error:
        raise InputError(error.strerror) from error
    except yaml.MarkedYAMLError as error:
        raise InputError(_describe_yaml_error(error)) from error
    except (yaml.YAMLError, ValueError) as error:
        if isinstance(error, ReaderError) and error.encoding != "unicode":
            line = data.count(b"\n", 0, error.position) + 1
            raise InputError(f"line {line}: this is not UTF-8; save the file as UTF-8") from error
        raise InputError(f"not YAML: {str(error).splitlines()[0]}") from error


def _with_environment(document: Any, environment: Mapping[str, str]) -> Any:
    """Lay variables over the file's content: `TRACEGRADE__JUDGE__MODEL` sets `judge.model`. Values are YAML."""
    for name in sorted(name for name in environment if name.startswith(_ENV_PREFIX)):
        try:
            value = yaml.safe_load(environment[name])
        except (yaml.YAMLError, ValueError):
            raise InputError(f"{name} is not YAML; put its value in quotes") from None
        document = _set(document, name.removeprefix(_ENV_PREFIX).lower().split("__"), value)
    return document


def _set(section: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    if isinstance(section, bool):  # `NAME: false` is short for `NAME: {enabled: false}`.
        section = {"enabled": section}
    if not isinstance(section, dict | None):
        return section  # Validation reports it.
    section = section or {}
    key = next((key for key in section if str(key).lower() == path[0]), path[0])
    return {**section, key: _set(section.get(key), path[1:], value)}


def objectives_in_force(
    written: Mapping[str, Objective] | None, evaluators: Collection[str]
) -> Mapping[str, Objective]:
    """Return the objectives that the config states, or else the defaults whose evaluators are on."""
    if written is None:
        return {name: objective for name, objective in _DEFAULT_OBJECTIVES.items() if name in evaluators}
    for name, objective in written.items():
        if (evaluator := objective.evaluator or name) not in evaluators:
            raise InputError(
                f"objectives.{name}: no evaluator called {evaluator!r} is on, so this would never alert; "
                f"set `evaluator` to one of: {', '.join(sorted(evaluators)) or '(none is on)'}; "
                "list an outside score under `scores` first"
            )
    return written
