"""Korean phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (
    Rule(
        "promises_step_ko",
        any_phrase(r"(?:확인|검색|조회)(?:해\s?보|하|해\s?드리)겠습니다|잠시만 기다려"),
        ("주문을 확인해 보겠습니다.",),
    ),
)
GIVES_UP = (
    Rule("cannot_finish_ko", any_phrase(r"(?:완료|해결)(?:할 수 없|하지 못)"), ("작업을 완료할 수 없습니다.",)),
    Rule("cannot_reach_ko", any_phrase(r"접근(?:할 수 없|하지 못)"), ("캘린더에 접근할 수 없습니다.",)),
)
HANDS_BACK = (
    Rule(
        "do_it_yourself_ko",
        any_phrase(r"(?:직접|수동으로)[^.!?]{0,30}(?:하셔야|해\s?주세요)"),
        ("직접 변경하셔야 합니다.",),
    ),
)
ASKS = any_phrase(r"알려\s?주")
NOT_YET = any_phrase(r"시면|내일")
BY_RULE = any_phrase(r"정책|규정|이미|본인\s?확인")
NOTHING_FOUND = any_phrase(r"찾을 수 없|찾지 못")
CONSENT = any_phrase(r"까요")
OFFER = any_phrase(r"다른")
ONLY_USER_KNOWS = any_phrase(r"번호|성함|주소|원하")
