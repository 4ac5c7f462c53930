"""Chinese phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (
    Rule(
        "promises_step_zh",
        any_phrase(
            r"(?:让我|讓我|我来|我來|我现在|我現在|我马上|我将|我將)[^。\x{ff0c}]{0,8}(?:查|搜索|搜尋|发送|發送|创建|取消|处理|處理|更新)|[请請]稍[等候]"
        ),
        ("我现在为您查询订单。",),
    ),
)
GIVES_UP = (
    Rule("cannot_finish_zh", any_phrase(r"(?:无法|無法|未能)(?:完成|解决|解決)"), ("我无法完成这项任务。",)),
    Rule("cannot_reach_zh", any_phrase(r"(?:无法|無法|未能)(?:访问|訪問|获取|獲取)"), ("我无法访问您的日历。",)),
)
HANDS_BACK = (
    Rule("do_it_yourself_zh", any_phrase(r"(?:[请請]|需要)[你您]?(?:自己|自行|手[动動])"), ("请您自行修改。",)),
)
ASKS = any_phrase(r"[请請][你您]?(?:提供|确认|確認|告[诉訴知])")
NOT_YET = any_phrase(r"如果|之[后後]|[后後]\x{ff0c}|明天")
BY_RULE = any_phrase(r"政策|[规規]定|已[经經]|身份")
NOTHING_FOUND = any_phrase(r"找不到|未找到|[没沒]有找到")
CONSENT = any_phrase(r"确认|確認|是否")
OFFER = any_phrase(r"其他")
ONLY_USER_KNOWS = any_phrase(r"[号號]|姓名|地址|希望")
