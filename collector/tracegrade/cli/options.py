"""The flags, filters and tokens that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from tracegrade.errors import InputError
from tracegrade.service.access.tokens import tokens_in

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    envvar="TRACEGRADE_CONFIG",
    metavar="FILE",
    help="A YAML config file.",
)
store_option = click.option(
    "--store",
    "store_url",
    default="sqlite:///tracegrade.db",
    show_default=True,
    envvar="TRACEGRADE_STORE",
    metavar="URL",
    help="sqlite:///PATH or postgresql://...",
)
PORT = click.IntRange(0, 65535)
url_option = click.option(
    "--url",
    envvar="TRACEGRADE_URL",
    default="http://127.0.0.1:9464",
    show_default=True,
    metavar="URL",
    help="The web port of a running service.",
)


def given_tokens(name: str) -> tuple[str, ...]:
    return tokens_in(click.get_current_context().obj, name)


def authorization(*names: str) -> dict[str, str]:
    """Return the header for the first token in the first of these variables that is set."""
    for name in names:
        if tokens := given_tokens(name):
            return {"Authorization": f"Bearer {tokens[0]}"}
    return {}


if TYPE_CHECKING:
    from tracegrade.store.filter import Filter

F = TypeVar("F", bound=Callable[..., Any])

_AGENT = click.option("--agent", metavar="NAME", help="Only this agent.")
_AGENT_NAME = click.option("--agent-name", metavar="NAME", help="Only this agent.")
_OPTIONS = (
    click.option("--service", metavar="NAME", help="Only this service."),
    click.option("--environment", metavar="NAME", help="Only this environment."),
    _AGENT,
    click.option("--version", metavar="VERSION", help="Only this service version."),
    click.option("--release", metavar="RELEASE", help="Only this release: a version, or MODEL@FINGERPRINT."),
    click.option("--model", metavar="NAME", help="Only those that this model answered."),
    click.option("--user-id", metavar="ID", help="Only this end user."),
    click.option(
        "--attribute",
        multiple=True,
        callback=lambda _context, _option, pairs: pairs or None,
        metavar="KEY=VALUE",
        help="Only those with this attribute. Repeatable: all must match.",
    ),
    click.option("--session-id", metavar="ID", help="Only this conversation."),
    click.option("--trace-id", metavar="ID", help="Only this trace."),
    click.option("--evaluator", metavar="NAME", help="Only those with a stored result from this evaluator."),
    click.option(
        "--outcome",
        type=click.Choice(["pass", "fail", "skipped", "error"]),
        help="Only those with this stored outcome, from --evaluator if that is given.",
    ),
    click.option("--code", metavar="CODE", help="Only those with a failure of this code."),
    click.option("--failure", metavar="ID", help="Only those in this group of `tracegrade failures`."),
    click.option("--tool", metavar="NAME", help="Only those that called this tool."),
    click.option("--since", metavar="WHEN", help="Only those since: 24h, 7d, or an ISO 8601 time."),
    click.option("--until", metavar="WHEN", help="Only those before then, in the same forms."),
    click.option("--text", help="Only those that hold this text, in any case."),
    click.option("--partial/--complete", default=None, help="Only those with spans missing, or with none missing."),
    click.option("--kind", metavar="ID", help="Only this kind of request, from the page of the agent that is named."),
    click.option("--min-seconds", metavar="SECONDS", help="Only those that took at least this long."),
    click.option(
        "--review",
        type=click.Choice(["good", "bad", "any", "none"]),
        help="Only those with this label, with any review, or with none.",
    ),
)


def filter_options(command: F) -> F:
    """Add the flags that choose stored invocations. The command takes them as `**filters`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def filter_options_with_agent_name(command: F) -> F:
    """Add those flags to a command whose `--agent` means something else."""
    for option in reversed(_OPTIONS):
        command = (_AGENT_NAME if option is _AGENT else option)(command)
    return command


def filter_from(filters: Mapping[str, object]) -> Filter:
    from pydantic import ValidationError

    from tracegrade.store.filter import Filter
    from tracegrade_evals.validation import field_errors

    try:
        return Filter.model_validate(filters)
    except ValidationError as error:
        path, message = next(field_errors(error, {}))
        raise InputError(f"--{str(path[0]).replace('_', '-')}: {message}") from error
