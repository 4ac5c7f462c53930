"""Asking for agreement and answering, in Thai."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="ยืนยัน|ไหม|หรือไม่",
    yes="(?:ใช่|ตกลง|ยืนยัน|ได้เลย)(?:ครับ|ค่ะ)?",
    no="ไม่(?:ใช่|เอา)?(?:ครับ|ค่ะ)?",
    negation="(?:อย่า|ไม่ต้อง){}",
    but="แต่",
    actions="คืนเงิน ยกเลิก จอง เปลี่ยน ลบ ส่ง ชำระ|โอน",
    examples=("กรุณายืนยัน", "ใช่ครับ", "อย่ายกเลิก", "ใช่ แต่ขอดูราคาก่อน"),
)
