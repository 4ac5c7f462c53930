"""Dutch words and patterns."""

DECLINES = r"(?:ik kan|kan ik) (?:[^\s.]+ ){0,5}niet (?:[^\s.]+ ){0,2}(?:helpen|voldoen)"
