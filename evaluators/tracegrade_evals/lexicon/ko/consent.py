"""Asking for agreement and answering, in Korean."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="확인해|까요|시겠",
    yes="네|예|좋아요|좋습니다|진행해 ?주세요",
    no="아니요|아니오|아뇨",
    negation="{}하지 ?마",
    but="하지만|그런데|근데|먼저",
    actions="환불 취소 예약 변경 삭제 전송|보내 결제|송금",
    examples=("환불해 드릴까요", "네, 해 주세요", "환불하지 마세요", "네, 그런데 수수료는요"),
)
