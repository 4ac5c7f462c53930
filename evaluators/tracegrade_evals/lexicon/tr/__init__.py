"""Turkish words and patterns."""

DECLINES = r"yardımcı olam(?:am|ıyorum)"
