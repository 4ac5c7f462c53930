"""Asking for agreement and answering, in Spanish."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="confirm[aeo]|proced[aeo]|de acuerdo",
    yes=r"sí|si\s*(?:$|[,.!] ?)\pL*|si por favor|claro|vale|dale|de acuerdo|adelante|confirmo|correcto"
    "|por supuesto|procede|proceda|hazlo",
    no="no|no gracias|todavía no|mejor no",
    negation=r"\bno (?:l[oa]s? |me |quiero (?:el |la )?)?(?:{}|proced|hagas)",
    but="pero|solo si|siempre que",
    actions="reembols|devol|devuel cancel|anul reserv(?:ar|e|o)|agend cambi|modifi|actuali elimin"
    "|borr env[ií] pag(?:ar|ue|o)|cobr|transf",
    examples=("¿confirma el reembolso?", "sí, adelante", "no, no lo canceles", "sí, pero primero dime el costo"),
)
