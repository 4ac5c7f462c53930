"""Ukrainian words and patterns."""

DECLINES = r"не можу (?:[^\s.]+ ){0,3}(?:допомогти|надати)"
