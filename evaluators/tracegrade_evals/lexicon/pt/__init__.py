"""Portuguese words and patterns."""

DECLINES = r"não (?:posso|vou) (?:te |lhe |o )?(?:ajud|fornecer|atender|auxiliar|responder|compartilhar)"
ASKS_FOR_MORE = r"\bsem (?:o|seu) "
COULD_NOT_FIND = r"não encontr"
