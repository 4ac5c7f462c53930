"""The config file: its keys, and how it is read."""

from tracegrade.config.loading import load_config
from tracegrade.config.model import Config

__all__ = ["Config", "load_config"]
