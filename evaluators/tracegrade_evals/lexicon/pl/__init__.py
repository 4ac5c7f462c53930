"""Polish words and patterns."""

DECLINES = r"nie mogę (?:[^\s.]+ ){0,3}(?:pomóc|udzielić|spełnić)"
