"""Asking for agreement and answering, in Portuguese."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="confirm[aeo]|prosseguir",
    yes="sim|claro|pode sim|pode prosseguir|confirmo|com certeza|isso mesmo",
    no="não|nao|não obrigad[oa]|ainda não",
    negation=r"\bn[ãa]o (?:quero (?:o |a )?)?(?:{}|prossiga)",
    but="mas|só se",
    actions="reembols|estorn|devol cancel reserv(?:ar|e|o)|agend alter|mud[ae]|troc|atualiz exclu"
    "|apag envi pag(?:ar|ue)|cobr|transf",
    examples=("posso prosseguir", "sim, por favor", "não, obrigado", "sim, mas antes diga o valor"),
)
