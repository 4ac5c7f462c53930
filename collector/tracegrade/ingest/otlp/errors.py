"""The ways in which a request is refused."""

from __future__ import annotations

from typing import ClassVar


class RefusalError(Exception):
    """The whole request is refused. The message goes to the sender."""

    reason: ClassVar[str]


class UnauthorizedError(RefusalError):
    """The sender gave no valid token."""

    reason = "unauthorized"


class MalformedError(RefusalError):
    """The body cannot be decoded."""

    reason = "malformed"


class UnsupportedError(RefusalError):
    """The content type or the compression is not supported."""

    reason = "unsupported"


class TooLargeError(RefusalError):
    """The request is over the limit of bytes or of items."""

    reason = "too_large"


class OverloadedError(RefusalError):
    """Too much work is waiting. The sender should retry."""

    reason = "overloaded"


class UnavailableError(RefusalError):
    """The store is failing, or the body timed out. The sender should retry."""

    reason = "unavailable"
