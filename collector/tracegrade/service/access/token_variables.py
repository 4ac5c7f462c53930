"""The tokens that the command was started with."""

from __future__ import annotations

import click

from tracegrade.service.access.tokens import tokens_in


def given_tokens(name: str) -> tuple[str, ...]:
    return tokens_in(click.get_current_context().obj, name)


def authorization(*names: str) -> dict[str, str]:
    """The header for the first token in the first of these variables that is set."""
    for name in names:
        if tokens := given_tokens(name):
            return {"Authorization": f"Bearer {tokens[0]}"}
    return {}
