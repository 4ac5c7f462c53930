"""Asking for agreement and answering, in Ukrainian."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="підтверд|продовжити",
    yes="так|звісно|підтверджую|згоден|згодна|гаразд",
    no="ні|не треба|ще ні",
    negation=r"(?:^|\s)не (?:треба |хочу )?{}",
    but="але|тільки якщо",
    actions="поверн|поверт скасу|скасов бронюв змін видал надісл|надсил сплат|переказ",
    examples=("підтвердіть повернення", "так, звісно", "ні, дякую", "так, але спочатку ціна"),
)
