"""The ways in which a request is refused."""

from __future__ import annotations

from typing import ClassVar


class RefusalError(Exception):
    """The whole request is refused. The message goes to the sender."""

    reason: ClassVar[str]


class UnauthorizedError(RefusalError):
    reason = "unauthorized"


class MalformedError(RefusalError):
    reason = "malformed"


class UnsupportedError(RefusalError):
    reason = "unsupported"


class TooLargeError(RefusalError):
    reason = "too_large"


class OverloadedError(RefusalError):
    reason = "overloaded"


class UnavailableError(RefusalError):
    reason = "unavailable"
