"""The service's own log, on standard error. It never holds message content."""

from __future__ import annotations

import logging


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("tracegrade").setLevel(logging.INFO)
