"""Indonesian words and patterns."""

DECLINES = r"saya tidak (?:bisa|dapat) (?:membantu|memberikan|memenuhi)"
