"""Records the public surface: python -m tests.support.surface

Each line holds one promise, so that an addition changes no other line. `#2` is a parameter that may be passed
second, and `*` one that must be named.
"""

import dataclasses
import enum
import inspect
import itertools
import json
import tempfile
import types
import typing
from contextlib import closing
from functools import cached_property
from pathlib import Path

import click
import msgspec
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import tracegrade.gate
import tracegrade.regression
import tracegrade_evals
from tracegrade.cli import main
from tracegrade.config import Config
from tracegrade.metrics.registry import Metrics
from tracegrade.service.access.policy import Policy
from tracegrade.service.addresses import Addresses
from tracegrade.service.web import export_download, review_input
from tracegrade.service.web.api import invocations, regressions
from tracegrade.service.web.api.agent import AgentQuery
from tracegrade.service.web.app import web_app
from tracegrade.store.migrate import open_store
from tracegrade.workflows.overview.selection import OverviewQuery
from tracegrade_evals.catalog import BUILT_IN

RECORDED = Path(__file__).parents[1] / "surface/released.txt"
_ABSENT = inspect.Parameter.empty
_INPUTS = {
    "GET /api/v1/agent": AgentQuery,
    "GET /api/v1/baselines": regressions._ServiceQuery,
    "POST /api/v1/export": export_download._Selection,
    "GET /api/v1/invocations": invocations.ListQuery,
    "GET /api/v1/sessions": invocations.ListQuery,
    "PUT /api/v1/invocations/{id}/review": review_input.ReviewInput,
    "GET /api/v1/overview": OverviewQuery,
    "GET /api/v1/regressions": regressions._ListQuery,
    "GET /api/v1/trends": regressions._TrendQuery,
}


def surface():
    return [*_python(), *_commands(), *_config(), *_routes(), *_inputs(), *_metrics()]


def _python():
    modules = (tracegrade_evals, tracegrade.gate, tracegrade.regression)
    named = {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}
    yield from (f"python {name}" for name in named)
    # It grows by the types that are not exported, but that a user is handed.
    pending = [each for each in named.values() if callable(each)]
    for each in pending:
        reached = []
        yield from _class(each, reached) if inspect.isclass(each) else _function(each.__name__, each, reached)
        pending += [kind for kind in dict.fromkeys(reached) if kind not in pending]


def _class(kind, reached):
    name = kind.__name__
    if issubclass(kind, enum.Enum):
        yield from (f"python {name}.{each.name} = {each.value!r}" for each in kind)
        return
    if kind in BUILT_IN.values():
        yield f"python {name} takes the options of evaluators.{kind.name}"
    else:
        bases = (base for base in kind.__bases__ if base not in (object, msgspec.Struct))
        yield from (f"python {name} extends {base.__name__}" for base in bases)
        if issubclass(kind, BaseModel):
            yield from _options(f"python {name}.", kind)
        elif dataclasses.is_dataclass(kind) or issubclass(kind, msgspec.Struct):
            yield from _parameters(name, kind, typing.get_type_hints(kind), reached)
        elif "__init__" in vars(kind):
            yield from _parameters(name, kind, typing.get_type_hints(kind.__init__), reached)
    yield from _members(kind, reached)


def _members(kind, reached):
    """Only those that it adds, since whether one is overridden is no promise."""
    inherited = {member for base in kind.__mro__[1:] for member in _declared(base)}
    for member in sorted(_declared(kind) - inherited):
        if member.startswith("_") and member not in ("__call__", "__bool__"):
            continue
        name, value = f"{kind.__name__}.{member}", vars(kind).get(member, _ABSENT)
        if inspect.isfunction(value):
            yield from _function(name, value, reached)
        elif isinstance(value, property | cached_property):
            getter = value.fget if isinstance(value, property) else value.func
            yield from _typed(f"python {name}", typing.get_type_hints(getter)["return"], _ABSENT, reached)
        elif member in getattr(kind, "__class_vars__", ()):
            yield from _typed(f"python {name}", typing.get_type_hints(kind)[member], value, reached)


def _declared(kind):
    return {*vars(kind), *inspect.get_annotations(kind)}


def _function(name, function, reached):
    hints = typing.get_type_hints(function)
    yield from _parameters(name, function, hints, reached)
    lead = f"python {'await ' * inspect.iscoroutinefunction(function)}{name}()"
    yield from _typed(lead, hints["return"], _ABSENT, reached)


def _parameters(name, owner, hints, reached):
    given = [each for each in inspect.signature(owner).parameters.values() if each.name != "self"]
    for place, each in enumerate(given, 1):
        passed = "*" if each.kind is each.KEYWORD_ONLY else f"#{place}"
        yield from _typed(f"python {name}({passed} {each.name})", hints[each.name], each.default, reached)


def _typed(lead, hint, default, reached):
    choices = []
    yield f"{lead}: {_spelt(hint, choices, reached)}{_default(default)}"
    yield from (f"{lead} may be {choice!r}" for choice in dict.fromkeys(choices))


def _spelt(hint, choices, reached):
    """Python's own spelling of a type differs between its versions."""
    origin, parts = typing.get_origin(hint), hint if isinstance(hint, list) else typing.get_args(hint)
    if origin is typing.Literal:
        choices += parts
        return "choice"
    if origin is typing.Annotated:
        return _spelt(parts[0], choices, reached)
    spelt = [_spelt(part, choices, reached) for part in parts]
    if origin in (typing.Union, types.UnionType):
        return " | ".join(sorted(set(spelt), key=lambda part: (part == "None", part)))
    if origin or isinstance(hint, list):
        return f"{hint.__name__ if origin else ''}[{', '.join(spelt)}]"
    if inspect.isclass(hint) and hint.__module__.startswith("tracegrade"):
        reached.append(hint)
        if hint.__name__ not in tracegrade_evals.__all__ and issubclass(hint, enum.Enum):
            choices += [each.value for each in hint]
            return "choice"
        if hint.__name__ not in tracegrade_evals.__all__ and issubclass(hint, BaseModel):
            return "section"
    return {Ellipsis: "...", types.NoneType: "None"}.get(hint) or hint.__name__


def _default(value):
    if value is _ABSENT:
        return ""
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value) or repr(value) == "<factory>":
        return " = ..."
    plain = to_jsonable_python(sorted(value) if isinstance(value, frozenset) else value)
    return f" = {json.dumps(plain, ensure_ascii=False)}"


def _options(lead, model):
    for name, field in model.model_fields.items():
        default = _ABSENT if field.is_required() else field.get_default(call_default_factory=True)
        reached = []
        yield from _typed(f"{lead}{name}", field.annotation, default, reached)
        any_key = ".NAME" * _spelt(field.annotation, [], []).count("dict[")
        for kind in reached:
            # Every judged evaluator takes the same keys, which are listed once.
            if issubclass(kind, BaseModel) and kind is not tracegrade_evals.Judge:
                yield from _options(f"{lead}{name}{any_key}.", kind)


def _config():
    yield from _options("config ", Config)
    for name, kind in sorted(BUILT_IN.items()):
        yield from _options(f"config evaluators.{name}.", kind)
        yield from (f"reason {name} {code}" for code in kind.codes)


def _commands():
    for name, command in [("", main), *sorted(main.commands.items())]:
        lead = f"command tracegrade {name}".strip()
        yield lead
        places = itertools.count(1)
        for each in command.params:
            if isinstance(each, click.Argument):
                argument = f"ARGUMENT{'...' * (each.nargs < 0)}"
                yield f"{lead} #{next(places)} {argument if each.required else f'[{argument}]'}"
                continue
            described = each.to_info_dict()
            default = described["default"]
            for flag in (*each.opts, *each.secondary_opts):
                value = "" if each.is_flag else f" VALUE{'...' * each.multiple}"
                yield f"{lead} {flag}{value}{'' if each.is_flag or default is None else _default(default)}"
            if each.required:
                yield f"{lead} {each.opts[0]} is required"
            yield from (f"{lead} {each.opts[0]} may be {choice!r}" for choice in described["type"].get("choices", ()))
            if each.envvar:
                yield f"{lead} {each.opts[0]} reads ${each.envvar}"


def _routes():
    with tempfile.TemporaryDirectory() as folder, closing(open_store(f"sqlite:///{folder}/store.db")) as database:
        app = web_app(database, Config, Metrics(1).registry, None, None, Addresses, Policy(), None)
    routes = {(route.resource.canonical, route.method) for route in app.router.routes() if route.method != "HEAD"}
    routes = {(path.removesuffix("/") or "/", method) for path, method in routes}
    return [f"route {method} {path}" for path, method in sorted(routes) if not path.startswith("/static/")]


def _inputs():
    for route, model in _INPUTS.items():
        yield from _options(f"route {route} takes ", model)


def _metrics():
    """A family with no series shows no labels, so they are read from where they are declared."""
    lines = set()
    for collector in Metrics(1).registry._collector_to_names:
        for family in collector.collect():
            if family.name.startswith("tracegrade_"):
                labels = getattr(collector, "_labelnames", None) or getattr(family, "_labelnames", ())
                name = family.name + "_total" * (family.type == "counter")
                lines.add(f"metric {name}{{{', '.join(sorted(labels))}}} {family.type}")
    return sorted(lines)


if __name__ == "__main__":
    RECORDED.write_text("".join(f"{line}\n" for line in surface()), encoding="utf-8")
