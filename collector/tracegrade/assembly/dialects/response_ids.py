"""Reads the id that the provider gave a model's response."""

from __future__ import annotations

import re

from tracegrade.ingest.otlp.spans import Span

_KEYS = ("gen_ai.response.id", "ai.response.id")
# OpenInference has no attribute for it, but records the response, inside whatever the framework wraps it in.
_IN_RESPONSE = re.compile(r'"id": ?"((?:chatcmpl-|cmpl-|gen-|resp_|msg_)[\w-]{1,200})"')
# LangChain makes up an id where it was given none.
_MADE_UP = ("run-", "lc_run-")


def response_id(span: Span) -> str | None:
    attributes = span.attributes
    for key in _KEYS:
        if key in attributes and type(stated := attributes[key]) is str and stated and not stated.startswith(_MADE_UP):
            return stated
    recorded = attributes.get("output.value")
    if type(recorded) is not str:
        return None
    found: list[str] = _IN_RESPONSE.findall(recorded)
    # `msg_` is Anthropic's response, but only one item of an OpenAI response.
    return min(found, key=lambda name: name.startswith("msg_"), default=None)
