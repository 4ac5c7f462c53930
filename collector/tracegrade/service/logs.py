"""The service's own log, on standard error. It never holds message content."""

from __future__ import annotations

import logging
import os
import traceback

from aiohttp.http import HttpProcessingError

LEVEL_VARIABLE = "TRACEGRADE_LOG_LEVEL"


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    level = logging.getLevelNamesMapping().get(os.environ.get(LEVEL_VARIABLE, "").upper(), logging.INFO)
    logging.getLogger("tracegrade").setLevel(level)


def _without_request_text(record: logging.LogRecord) -> bool:
    if record.exc_info and (error := record.exc_info[1]):
        record.msg, record.args, record.exc_info = f"{record.getMessage()}: {type(error).__name__}", (), None
        if not isinstance(error, HttpProcessingError):
            record.msg += "\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip()
    return True


http_log = logging.getLogger(__name__)
http_log.addFilter(_without_request_text)
