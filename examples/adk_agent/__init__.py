"""A refund agent built with Google ADK. `adk run` and `adk eval` look for `agent.root_agent` here."""

from . import agent

__all__ = ["agent"]
