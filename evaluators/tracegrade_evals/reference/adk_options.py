"""Options as Google ADK's config files spell them."""

from __future__ import annotations

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator

_MatchName = Literal["EXACT", "IN_ORDER", "ANY_ORDER"]


def _match_name(given: object) -> object:
    if isinstance(given, str):
        return given.strip().upper().replace("-", "_").replace(" ", "_")
    # ADK writes the number when it saves a config.
    return dict(enumerate(get_args(_MatchName))).get(given, given) if type(given) is int else given


MatchType = Annotated[_MatchName, BeforeValidator(_match_name)]


def without_judge_option(options: object) -> object:
    """Drop the option that ADK saves with every criterion, although only its judges read it."""
    if not isinstance(options, dict):
        return options
    return {name: value for name, value in options.items() if name != "include_intermediate_responses_in_final"}
