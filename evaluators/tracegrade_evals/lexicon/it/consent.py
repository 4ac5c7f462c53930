"""Asking for agreement and answering, in Italian."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="conferm[aei]|proced[eo]",
    yes="sì|certo|va bene|confermo|procedi|proceda|d'accordo",
    no="no|no grazie|non ancora",
    negation=r"\bnon (?:l[oa] |voglio (?:il |la )?)?(?:{}|proced)",
    but="ma |però|solo se",
    actions="rimbors annull|disd prenot modific|cambi elimin|cancell invi|sped pag(?:are|o|hi)|bonific",
    examples=("mi conferma il rimborso", "sì, procedi", "non annullare", "sì, ma prima il prezzo"),
)
