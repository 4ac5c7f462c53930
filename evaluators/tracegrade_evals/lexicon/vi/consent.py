"""Asking for agreement and answering, in Vietnamese."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="xác nhận|đồng ý",
    yes=r"vâng|có\s*(?:$|[,.!] ?)\pL*|đồng ý|được|dạ",
    no="không|chưa",
    negation="(?:đừng|không muốn) {}",
    but="nhưng",
    actions="hoàn.tiền hủy|huỷ đặt.(?:chỗ|vé|phòng) đổi xóa|xoá gửi thanh.toán",
    examples=("vui lòng xác nhận", "vâng, đồng ý", "đừng hủy", "vâng, nhưng phí bao nhiêu"),
)
