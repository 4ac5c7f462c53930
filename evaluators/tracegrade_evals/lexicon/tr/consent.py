"""Asking for agreement and answering, in Turkish."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="onayl[aı]|devam edeyim",
    yes="evet|tamam|onaylıyorum|olur|tabii",
    no="hayır|hayir|henüz değil",
    negation=r"{}\pL* (?:etme|yapma|istemiyorum)",
    but="ama|fakat|ancak",
    actions="iade iptal rezervasyon değiştir|güncelle sil(?:me|in|ey) gönder öde|havale",
    examples=("lütfen onaylayın", "evet, lütfen", "iptal etmeyin", "evet ama önce fiyat"),
)
