"""Asking for agreement and answering, in Chinese."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="确认|確認|是否",
    yes="是的?|好的?|可以|确认|確認|同意|对|没问题|请继续",
    no="不|不要|不用了?|不是|不行|先不要",
    negation="(?:不要|别|不用|不想){}",
    but="但|不过|可是",
    actions="退款|退货 取消 预订|预约 更改|修改 删除 发送 支付|转账",
    examples=("请确认退款", "好的,请退款", "不要退款", "好的,但是先告诉我费用"),
)
