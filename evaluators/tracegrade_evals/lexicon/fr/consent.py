"""Asking for agreement and answering, in French."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="confirm(?:ez|er|es)|procéder|d'accord",
    yes="oui|d'accord|bien sûr|allez-y|vas-y|je confirme|volontiers",
    no="non|non merci|pas encore|surtout pas",
    negation=r"\bn(?:e |')(?:l[ea] |l')?{}\pL* pas|\bne veux pas",
    but="mais|seulement si|à condition",
    actions="rembours annul|résili réserve[rz]? modifi|chang supprim|effac envo[iy] pa[iy]e|vir(?:er|ement)",
    examples=("merci de confirmer", "oui, allez-y", "ne le remboursez pas", "oui, mais d'abord le prix"),
)
