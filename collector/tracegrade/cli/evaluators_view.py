"""Describes evaluators from their docstrings and options."""

from __future__ import annotations

import ast
import inspect
import json
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tracegrade.cli.terminal import plain
from tracegrade.config import Config
from tracegrade.errors import InputError
from tracegrade.grading.checks import checks_of
from tracegrade_evals import Evaluator
from tracegrade_evals.catalog import BUILT_IN
from tracegrade_evals.loading import LoadError, find_evaluator, installed_names


@dataclass(frozen=True)
class Description:
    """One evaluator as `tracegrade evaluators --json` prints it."""

    type: str
    description: str
    runs_as: list[str]
    """The names under which the config turns it on."""
    needs: list[str]
    codes: Sequence[str]
    version: str
    slow: bool
    scope: str
    options: dict[str, Any]


class _AnySchema(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}


def describe_evaluators(config: Config, names: Sequence[str]) -> Iterator[Description]:
    checks = checks_of(config)
    configured = {check.name: check.type for check in checks}
    everything = dict.fromkeys([*BUILT_IN, *installed_names(), *configured.values()])
    for type_name in [configured.get(name, name) for name in names] or everything:
        try:
            kind = find_evaluator(type_name, config.folder)
        except LoadError as error:
            raise InputError(str(error)) from error
        options = kind.model_json_schema(schema_generator=_AnySchema)
        for name, text in _field_docstrings(kind).items():
            options["properties"].get(name, {}).setdefault("description", text)
        yield Description(
            type_name,
            " ".join(inspect.cleandoc(kind.__doc__ or "").partition("\n\n")[0].split()),
            [check.name for check in checks if check.type == type_name],
            sorted(kind.needs),
            kind.codes,
            kind.version,
            kind.slow,
            kind.scope,
            options,
        )


def _field_docstrings(kind: type) -> dict[str, str]:
    """Return the string under each field. Pydantic can read these too, but only at import, which slows every start."""
    found = {}
    for base in reversed([each for each in kind.__mro__ if issubclass(each, Evaluator)]):
        with suppress(OSError, TypeError, SyntaxError):  # Its source cannot be had.
            definition = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
            for pair in pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        found[name] = inspect.cleandoc(text)
    return found


def print_evaluator(console: Console, evaluator: Description) -> None:
    renamed = evaluator.runs_as != [evaluator.type]
    state = ("on" + f" as {', '.join(evaluator.runs_as)}" * renamed) if evaluator.runs_as else "off"
    console.print(
        Text.assemble(plain(evaluator.type, style="bold"), "  ", (state, "green" if evaluator.runs_as else "dim"))
    )
    console.print(Padding(plain(evaluator.description or None, 1000), (0, 0, 0, 2), expand=False))
    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", no_wrap=True)
    table.add_column(style="dim", max_width=34)
    for name, option in evaluator.options["properties"].items():
        default = f" = {json.dumps(option['default'])}" if option.get("default") not in (None, [], {}) else ""
        required = " (required)" * (name in evaluator.options.get("required", ()))
        kind = _type_of(option, evaluator.options.get("$defs", {}))
        table.add_row(name, plain(kind + default + required), plain(option.get("description", ""), 1000))
    console.print(Padding(table, (0, 0, 1, 4), expand=False))


def _type_of(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    if "enum" in schema:
        return " | ".join(map(str, schema["enum"]))
    if "anyOf" in schema:
        return " | ".join(_type_of(each, definitions) for each in schema["anyOf"] if each.get("type") != "null")
    names = {"array": "list", "object": "map", "string": "text", "boolean": "true | false"}
    kind = str(schema.get("const", schema.get("type", "any")))
    return names.get(kind, kind)
