"""Keeps users' text as text in PromQL and in Go templates."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence


def string(text: str) -> str:
    # PromQL reads JSON's escapes, but for the surrogate pairs that ensure_ascii would write.
    return json.dumps(text, ensure_ascii=False)


def matcher(label: str, values: Sequence[str]) -> str:
    """Match any of these values, and no other."""
    if len(values) == 1:
        return f"{label}={string(values[0])}"
    return f"{label}=~" + string("|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in values))


def template_text(text: str) -> str:
    # Even a lone brace would open an action, if ours came next.
    return text.replace("{", '{{ "{" }}')
