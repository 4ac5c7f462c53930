"""The sign-in cookie: an expiry time, signed with the token that was given.

Nothing is stored, so every replica accepts it, and it ends when its token is withdrawn.
"""

from __future__ import annotations

import hmac
import re
from collections.abc import Sequence

from tracegrade.service.access.tokens import is_among

COOKIE = "tracegrade_session"
SESSION_SECONDS = 12 * 3600


def new_session(token: str, now: float) -> str:
    return _signed(token, int(now) + SESSION_SECONDS)


def token_behind(session: str, tokens: Sequence[str], now: float) -> str:
    """Empty if none of these signed it, or it has expired."""
    match = re.match(r"([0-9]{1,12})\.", session)
    if not match or (expiry := int(match[1])) <= now:
        return ""
    return next((token for token in tokens if is_among(session, [_signed(token, expiry)])), "")


def _signed(token: str, expiry: int) -> str:
    return f"{expiry}.{hmac.new(token.encode(), f'{COOKIE} {expiry}'.encode(), 'sha256').hexdigest()}"
