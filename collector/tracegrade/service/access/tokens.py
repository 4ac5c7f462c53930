"""Bearer tokens and the sign-in cookie: where they come from, and how they are checked."""

from __future__ import annotations

import hashlib
import hmac
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tracegrade.errors import InputError

SEND, READ, REVIEW = "TRACEGRADE_SEND_TOKEN", "TRACEGRADE_READ_TOKEN", "TRACEGRADE_REVIEW_TOKEN"


def take_token_variables() -> dict[str, str]:
    """Move the tokens out of the environment, so that no evaluator or child process finds them there."""
    names = [name + suffix for name in (SEND, READ, REVIEW) for suffix in ("", "_FILE")]
    return {name: os.environ.pop(name) for name in names if name in os.environ}


def tokens_in(variables: Mapping[str, str], name: str) -> tuple[str, ...]:
    """Return a variable's tokens. An empty variable is unset, but an empty file is a secret that failed to arrive."""
    text, path = variables.get(name, ""), variables.get(f"{name}_FILE", "")
    if text and path:
        raise InputError(f"set {name} or {name}_FILE, not both")
    if path:
        name = f"the file in {name}_FILE"  # Not its path, which may be a token in the wrong variable.
        try:
            text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
    elif not text:
        return ()
    tokens = tuple(token for part in re.split(r"[,\n]", text) if (token := part.strip()))
    if not tokens:
        raise InputError(f"{name} holds no token")
    if not all(re.fullmatch(r"[!-~]+", token) for token in tokens):
        raise InputError(f"{name}: a token is printable ASCII, with no spaces; separate several with commas")
    return tokens


def bearer_of(authorization: str) -> str:
    scheme, _, token = authorization.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def is_among(offered: str, secrets: Sequence[str]) -> bool:
    """Compare in constant time, so that timing reveals neither a length nor which secret matched."""
    digest = _digest(offered)
    return sum(hmac.compare_digest(digest, _digest(secret)) for secret in secrets) > 0


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


COOKIE = "tracegrade_session"
SESSION_SECONDS = 12 * 3600


def new_session(token: str, now: float) -> str:
    """Return the sign-in cookie: an expiry time, signed with the token.

    Nothing is stored, so every replica accepts it, and it ends when its token is withdrawn.
    """
    return _signed(token, int(now) + SESSION_SECONDS)


def token_of_session(session: str, tokens: Sequence[str], now: float) -> str:
    """Return the token that signed the cookie, or "" if none did or it has expired."""
    match = re.match(r"([0-9]{1,12})\.", session)
    if not match or (expiry := int(match[1])) <= now:
        return ""
    return next((token for token in tokens if is_among(session, [_signed(token, expiry)])), "")


def _signed(token: str, expiry: int) -> str:
    return f"{expiry}.{hmac.new(token.encode(), f'{COOKIE} {expiry}'.encode(), 'sha256').hexdigest()}"
