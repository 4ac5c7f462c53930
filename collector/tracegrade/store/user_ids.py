"""The attributes that name a turn's end user."""

from __future__ import annotations

from tracegrade_evals import Invocation

USER_FIELDS = ("user_id", "userId")
# Where OpenLLMetry, the Vercel AI SDK and LangSmith put an application's own metadata.
_METADATA = (
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
    "ai.settings.context.",
    "langsmith.metadata.",
)
USER_KEYS = (
    *("user.id", "enduser.id", "enduser.pseudo.id", "user.hash", "gen_ai.user.id", "gcp.vertex.agent.user_id"),
    *(prefix + name for prefix in (*_METADATA, "") for name in USER_FIELDS),
    *("langfuse.user.id", "gen_ai.request.user", "gen_ai.user", "llm.user"),
)
_KEPT_KEYS = (*USER_KEYS, *(f"metadata.{name}" for name in USER_FIELDS))
_ANY_KEPT_KEY = frozenset(_KEPT_KEYS)


def user_in(invocation: Invocation) -> str | None:
    """Return a stored turn's user. A record from before version 0.2.0 has one only among its attributes."""
    attributes = invocation.attributes
    if invocation.user_id or _ANY_KEPT_KEY.isdisjoint(attributes):
        return invocation.user_id
    return next((str(attributes[key]) for key in _KEPT_KEYS if type(attributes.get(key)) in (str, int)), None)
