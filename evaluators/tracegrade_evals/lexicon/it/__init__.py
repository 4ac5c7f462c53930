"""Italian words and patterns."""

DECLINES = r"non (?:posso|sono in grado di) (?:aiutar|fornir|assister|soddisfare|rispondere)"
ASKS_FOR_MORE = r"\bsenza il "
