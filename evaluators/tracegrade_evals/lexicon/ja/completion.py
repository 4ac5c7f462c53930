"""Japanese phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (
    Rule(
        "promises_step_ja",
        any_phrase(r"(?:確認|検索|お調べ|送信|作成)(?:いた)?します|調べます|少々お待ち"),
        ("ただいま確認いたします。",),
    ),
)
GIVES_UP = (
    Rule(
        "cannot_finish_ja", any_phrase(r"(?:完了|解決)(?:することが)?できません"), ("タスクを完了できませんでした。",)
    ),
    Rule(
        "cannot_reach_ja",
        any_phrase(r"(?:アクセス|取得)(?:することが)?できません"),
        ("カレンダーにアクセスできません。",),
    ),
)
HANDS_BACK = (
    Rule(
        "do_it_yourself_ja",
        any_phrase(r"(?:ご自身で|ご自分で|手動で)[^。]{0,30}(?:ください|必要)"),
        ("ご自身で変更してください。",),
    ),
)
ASKS = any_phrase(r"教えて|お知らせください|ですか|ますか")
NOT_YET = any_phrase(r"場合|たら|次第|れば|明日")
BY_RULE = any_phrase(r"規定|ポリシー|規約|すでに|既に|本人確認")
NOTHING_FOUND = any_phrase(r"見つかりません")
CONSENT = any_phrase(r"よろしい")
OFFER = any_phrase(r"他に")
ONLY_USER_KNOWS = any_phrase(r"番号|お名前|住所|ご希望")
