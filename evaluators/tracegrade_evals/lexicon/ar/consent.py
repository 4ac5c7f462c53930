"""Asking for agreement and answering, in Arabic."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="تأكيد|تؤكد|توافق",
    yes="نعم|أجل|موافق|موافقة|أكيد|بالتأكيد",
    no="لا|كلا|لا شكرا|ليس الآن",
    negation=r"لا (?:أريد |تقم ب)?\pL*{}",
    but="و?لكن|بشرط",
    actions="استرد|استرجاع لغاء|تلغ حجز تغيير|تعديل حذف رسال|ترسل دفع|تحويل",
    examples=("يرجى التأكيد", "نعم، من فضلك", "لا أريد الإلغاء", "نعم، لكن كم الرسوم"),
)
