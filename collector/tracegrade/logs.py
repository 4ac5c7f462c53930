"""The service's own log, on standard error. It never holds message content."""

from __future__ import annotations

import logging
import os

LEVEL_VARIABLE = "TRACEGRADE_LOG_LEVEL"


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    level = logging.getLevelNamesMapping().get(os.environ.get(LEVEL_VARIABLE, "").upper(), logging.INFO)
    logging.getLogger("tracegrade").setLevel(level)
