"""Options as Google ADK's config files spell them."""

from __future__ import annotations

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator

INTERIM_OPTION = "include_intermediate_responses_in_final"
"""An option that ADK saves with every criterion, although only some of its judges read it."""
_MatchName = Literal["EXACT", "IN_ORDER", "ANY_ORDER"]


def _match_name(given: object) -> object:
    if isinstance(given, str):
        return given.strip().upper().replace("-", "_").replace(" ", "_")
    # ADK writes the number when it saves a config.
    return dict(enumerate(get_args(_MatchName))).get(given, given) if type(given) is int else given


MatchType = Annotated[_MatchName, BeforeValidator(_match_name)]


def without_interim_option(options: object) -> object:
    if not isinstance(options, dict):
        return options
    return {name: value for name, value in options.items() if name != INTERIM_OPTION}
