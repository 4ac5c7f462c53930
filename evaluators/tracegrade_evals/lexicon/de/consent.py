"""Asking for agreement and answering, in German."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="bestätigen|fortfahren|einverstanden",
    yes="ja|gerne?|einverstanden|in ordnung|genau|bitte machen",
    no="nein|nein danke|noch nicht|lieber nicht",
    negation=r"\b(?:nicht|keine) \pL*{}",
    but="aber|nur wenn",
    actions="erstatt stornier|kündig buche|reservier änder|tausch lösch|entfern sende|schick zahle|überweis",
    examples=("bitte bestätigen sie", "ja, bitte", "bitte nicht erstatten", "ja, aber zuerst den preis"),
)
