"""Hindi words and patterns."""

DECLINES = r"(?:मदद|सहायता) नहीं कर सकत"
