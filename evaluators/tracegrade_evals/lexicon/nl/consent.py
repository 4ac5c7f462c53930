"""Asking for agreement and answering, in Dutch."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="bevestig(?:en|t)|doorgaan|akkoord",
    yes="ja|graag|akkoord|prima|doe maar",
    no="nee|nee bedankt|nog niet",
    negation=r"\bniet {}",
    but="maar|alleen als",
    actions="terugbeta|terugstort annule|opzeg boeken|reserve(?:er|ren) wijzig verwijder stu(?:ur|ren) betalen|overma",
    examples=("kunt u dit bevestigen", "ja, graag", "niet annuleren", "ja, maar eerst de prijs"),
)
