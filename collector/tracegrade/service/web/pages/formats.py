"""How times, rates and addresses are written on the pages."""

from __future__ import annotations

import time
from datetime import UTC, datetime
from urllib.parse import urlencode


def moment(when: datetime | float) -> str:
    when = when if isinstance(when, datetime) else datetime.fromtimestamp(when, UTC)
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def ago(when: datetime | float) -> str:
    seconds = time.time() - (when.timestamp() if isinstance(when, datetime) else when)
    for unit, length, least in (("d", 86_400, 2), ("h", 3600, 2), ("min", 60, 1)):
        if abs(seconds) >= length * least:
            span = f"{abs(seconds) // length:.0f} {unit}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now"


def percent(share: float) -> str:
    """Only none is 0% and only all is 100%, so that rounding never hides a failure."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, errors="replace")
    return f"{path}?{given}" if given else path
