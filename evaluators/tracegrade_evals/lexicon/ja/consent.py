"""Asking for agreement and answering, in Japanese."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="よろしい|ご確認|ますか",
    yes="はい|ええ|お願いします|大丈夫です|進めてください",
    no="いいえ|いや|結構です|やめてください",
    negation="{}は?(?:しないで|不要)",
    but="でも|ただし|その前に",
    actions="返金 キャンセル|取り消 予約 変更 削除 送信 支払|振込",
    examples=("返金してよろしいですか", "はい、お願いします", "返金しないでください", "はい、でも先に料金を教えて"),
)
