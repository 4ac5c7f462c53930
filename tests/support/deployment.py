"""Reads a container's command and environment as tracegrade itself would."""

import os
import shlex
from pathlib import Path
from unittest import mock

import click

from tracegrade.cli import main
from tracegrade.service.access.tokens import READ, REVIEW, SEND

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
TOKENS = {name: f"a-value-for-{name.lower()}" for name in (SEND, READ, REVIEW)}


def instructions(keyword):
    """The words of each such instruction in the Dockerfile."""
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith(f"{keyword} ")]


def parsed(args, environment):
    """Return the options that the image's command gets. A variable that it would not read is an error."""
    environment = dict(word.split("=", 1) for words in instructions("ENV") for word in words) | environment
    ours = {name: value for name, value in environment.items() if name.startswith("TRACEGRADE_")}
    serve = main.get_command(click.Context(main), "serve")
    known = {option.envvar or f"TRACEGRADE_{option.name.upper()}" for option in serve.params}
    assert set(ours) <= known | set(TOKENS)
    with mock.patch.dict(os.environ, ours):
        return main.get_command(click.Context(main), args[0]).make_context(args[0], list(args[1:])).params
