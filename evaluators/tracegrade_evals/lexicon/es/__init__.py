"""Spanish words and patterns."""

DECLINES = (
    r"no (?:te |le )?(?:puedo|voy a) (?:ayudar|asistir|proporcionar|brindar|cumplir|responder|compartir|facilitar)"
)
ASKS_FOR_MORE = r"\bsin (?:su|tu|el) "
COULD_NOT_FIND = r"no (?:encontr|pude encontrar)"
