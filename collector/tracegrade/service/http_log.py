"""The log of the HTTP servers. Left alone, aiohttp quotes a malformed request, with its tokens and content."""

from __future__ import annotations

import logging
import traceback

from aiohttp.http import HttpProcessingError


def _without_request_text(record: logging.LogRecord) -> bool:
    if record.exc_info and (error := record.exc_info[1]):
        record.msg, record.args, record.exc_info = f"{record.getMessage()}: {type(error).__name__}", (), None
        if not isinstance(error, HttpProcessingError):
            record.msg += "\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip()
    return True


http_log = logging.getLogger(__name__)
http_log.addFilter(_without_request_text)
