"""Asking for agreement and answering, in Polish."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="potwierd[zź]|kontynuować",
    yes="tak|zgoda|potwierdzam|oczywiście|dobrze",
    no="nie|nie dziękuję|jeszcze nie",
    negation=r"\bnie (?:chcę )?{}",
    but="ale|tylko jeśli",
    actions="zwr[oóa] anul rezerwow|rezerwuj zmie[nń] usu[nńw] wy[sś][lły] zapła|przel",
    examples=("proszę potwierdzić", "tak, proszę", "nie anuluj", "tak, ale najpierw cena"),
)
