"""Italian phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (
    Rule(
        "promises_step_it",
        any_phrase(
            r"(?:vado a|procedo a|fammi|lasciami|mi lasci) (?:cercare|controllare|verificare|inviare|creare"
            r"|annullare|aggiornare|prenotare)|(?:ora|adesso) (?:controllo|cerco|verifico)|un (?:momento"
            r"|attimo),? per favore"
        ),
        ("Ora controllo l'ordine.",),
    ),
)
GIVES_UP = (
    Rule(
        "cannot_finish_it",
        any_phrase(r"non (?:posso|riesco a|sono riuscit[oa] a) (?:completare|terminare|risolvere)"),
        ("Non sono riuscito a completare il compito.",),
    ),
    Rule(
        "cannot_reach_it",
        any_phrase(r"non ho accesso|non (?:posso|riesco ad?|sono riuscit[oa] ad?) (?:accedere|ottenere|recuperare)"),
        ("Non ho accesso al calendario.",),
    ),
)
HANDS_BACK = (
    Rule(
        "do_it_yourself_it",
        any_phrase(r"(?:dovrai|dovrà|devi|deve)[^.!?]{0,80}(?:manualmente|da sol[oa])"),
        ("Dovrai farlo manualmente.",),
    ),
)
ASKS = any_phrase(r"ho bisogno|mi serve")
NOT_YET = any_phrase(r"\b(?:se (?:vuoi|vuole|mi)|appena|quando|domani)\b")
BY_RULE = any_phrase(
    r"perché|poiché|"
    r"politica|regol|non è consentit|già|identità|\bsenza (?:il|la)\b"
)
NOTHING_FOUND = any_phrase(r"non (?:ho trovato|trovo|riesco a trovare)")
CONSENT = any_phrase(r"conferm|desidera|vuoi")
OFFER = any_phrase(r"altro\?")
ONLY_USER_KNOWS = any_phrase(r"numero|codice|(?:tuo|suo) (?:nome|indirizzo)|identi|prefer")
