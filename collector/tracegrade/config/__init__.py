"""The config file: its keys, and how it is read."""

from tracegrade.config.model import Config

__all__ = ["Config"]
