"""French words and patterns."""

DECLINES = r"je ne (?:peux|vais|suis) pas (?:en mesure d(?:e |'))?(?:vous |t'|te )?(?:aider|fournir|répondre|assister)"
ASKS_FOR_MORE = r"\bsans (?:votre|le) "
COULD_NOT_FIND = r"pas trouvé"
