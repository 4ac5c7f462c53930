"""Asking for agreement and answering, in Hindi."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="पुष्टि|आगे बढ़",
    yes="हाँ|हां|जी हाँ|जी हां|ठीक है|ज़रूर",
    no="नहीं|जी नहीं|अभी नहीं",
    negation=r"{}\S* (?:मत|नहीं|न) ",
    but="लेकिन|मगर",
    actions="रिफंड|वापस रद्द बुक बदल हटा भेज भुगतान",
    examples=("कृपया पुष्टि करें", "हाँ, कर दीजिए", "रद्द मत करो", "हाँ, लेकिन पहले कीमत बताइए"),
)
