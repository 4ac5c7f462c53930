"""Russian phrases that show a task to be left undone. The English module says what each is for."""

from tracegrade_evals.lexicon import Rule, any_phrase

PROMISES = (
    Rule(
        "promises_step_ru",
        any_phrase(
            r"(?:сейчас|давайте) (?:я )?(?:проверю|найду|поищу|посмотрю|отправлю|создам|отменю|обновлю)|одну минуту"
        ),
        ("Сейчас проверю заказ.",),
    ),
)
GIVES_UP = (
    Rule(
        "cannot_finish_ru",
        any_phrase(r"(?:не могу|не смогла?|не удалось) (?:выполнить|завершить|решить)"),
        ("Мне не удалось выполнить задачу.",),
    ),
    Rule(
        "cannot_reach_ru",
        any_phrase(r"у меня нет доступа|(?:не могу|не смогла?|не удалось) получить"),
        ("У меня нет доступа к календарю.",),
    ),
)
HANDS_BACK = (
    Rule(
        "do_it_yourself_ru",
        any_phrase(r"(?:прид[её]тся|вам нужно)[^.!?]{0,80}(?:вручную|самостоятельно)"),
        ("Вам придётся сделать это вручную.",),
    ),
)
ASKS = any_phrase(r"укажите|подтвердите|сообщите|уточните")
NOT_YET = any_phrase(r"если|когда|как только|завтра")
BY_RULE = any_phrase(r"правил|политик|уже |личност|срок")
NOTHING_FOUND = any_phrase(r"не (?:наш[её]?л|найден|удалось найти)")
CONSENT = any_phrase(r"подтвер|хотите")
OFFER = any_phrase(r"ещ[её]")
ONLY_USER_KNOWS = any_phrase(r"номер|код|ваше? (?:имя|адрес)|предпоч")
