"""Asking for agreement and answering, in Russian."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="подтвер|продолжить|согласны",
    yes="да|конечно|подтверждаю|согласен|согласна|давайте|хорошо",
    no="нет|да нет|не надо|не нужно|пока нет",
    negation=r"(?:^|\s)не (?:надо |нужно |хочу )?{}",
    but=r"но\s|только если",
    actions="возвр|верн[иу] отмен брониров измен|поменя удал отправ оплат|перев[ео]",
    examples=("подтвердите возврат", "да, конечно", "нет, не отменяйте", "да, но сначала цена"),
)
