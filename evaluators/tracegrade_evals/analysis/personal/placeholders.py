"""What stands for a sensitive value that was masked before storage, such as `[card_7kqzmwhtbxe]`."""

from __future__ import annotations

import hmac
import re
from collections.abc import Collection, Iterator
from string import ascii_lowercase
from typing import cast

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, Kind, Sensitive, bare_value

_LETTERS = 10
# The digit makes it an identifier, which grounding checks.
_PLACEHOLDER = re.compile(rf"\[({'|'.join(sorted(ALL_KINDS))})_[0-9][a-z]{{{_LETTERS}}}\]")


def placeholder(kind: Kind, value: str, key: bytes) -> str:
    """Equal values get equal placeholders under one key, in any spacing. Without the key, one reveals nothing."""
    digest = hmac.digest(key, f"{kind} {_essence(kind, value)}".encode(errors="replace"), "sha256")
    return f"[{kind}_{digest[-1] % 10}{''.join(ascii_lowercase[byte % 26] for byte in digest[:_LETTERS])}]"


def find_placeholders(text: str, kinds: Collection[str]) -> Iterator[Sensitive]:
    for match in _PLACEHOLDER.finditer(text):
        if match[1] in kinds:
            yield Sensitive(cast(Kind, match[1]), *match.span())


def _essence(kind: Kind, value: str) -> str:
    if kind in ("secret", "email"):
        return value.lower() if kind == "email" else value
    return bare_value(kind, value)
