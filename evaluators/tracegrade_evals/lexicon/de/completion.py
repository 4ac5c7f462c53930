"""German phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (
    Rule(
        "promises_step_de",
        any_phrase(
            r"(?:ich werde|werde ich|lass(?:en sie)? mich)[^.!?]{0,80}(?:suchen|prüfen|nachsehen|abrufen|senden"
            r"|abfragen|nachschauen|ausführen|berechnen|analysieren"
            r"|erstellen|stornieren|buchen|aktualisieren)|einen (?:moment|augenblick),? bitte"
        ),
        ("Ich werde die Bestellung jetzt prüfen.",),
    ),
)
GIVES_UP = (
    Rule(
        "cannot_finish_de",
        any_phrase(
            r"(?:ich (?:kann|konnte)|(?:kann|konnte) ich)[^.!?]{0,60}nicht (?:abschließen|erledigen|lösen)|ich gebe auf"
        ),
        ("Ich konnte die Aufgabe nicht abschließen.",),
    ),
    Rule(
        "cannot_reach_de",
        any_phrase(
            r"(?:ich habe|habe ich) (?:leider )?keinen zugriff|(?:kann|konnte)[^.!?]{0,60}nicht (?:abrufen|zugreifen)"
        ),
        ("Ich habe keinen Zugriff auf den Kalender.",),
    ),
)
HANDS_BACK = (
    Rule(
        "do_it_yourself_de",
        any_phrase(r"(?:müssen|musst|müssten|bitte)[^.!?]{0,80}\b(?:manuell|selbst|selber)\b"),
        ("Das müssen Sie selbst erledigen.",),
    ),
)
ASKS = any_phrase(r"benötige|brauche|bitte (?:nennen|bestätigen|geben|teilen)")
NOT_YET = any_phrase(r"\b(?:wenn|sobald|falls|morgen)\b")
BY_RULE = any_phrase(
    r"\bweil\b|"
    r"richtlinie|regel|nicht (?:erlaubt|zulässig)|bereits|identität|frist|\bohne (?:ihre|deine|die)"
)
NOTHING_FOUND = any_phrase(r"nicht (?:finden|gefunden)|keine[^.!?]{0,40}gefunden")
CONSENT = any_phrase(r"bestätig|soll ich|möchten")
OFFER = any_phrase(r"sonst noch|noch etwas")
ONLY_USER_KNOWS = any_phrase(r"nummer|ihren? (?:namen|adresse|e-?mail)|identi|bevorzug")
