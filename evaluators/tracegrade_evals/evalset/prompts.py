"""A user's message, in the form in which two are compared."""

from __future__ import annotations

import re

from tracegrade_evals.analysis.text.words import folded

_CLOSING = " .,;:!?。、؟।۔"
_BETWEEN_WORDS = re.compile(f"[{_CLOSING}¿¡،-]+")
_ACKNOWLEDGING = (
    "y n yes yeah yep yup no nope nah ok okay k sure fine right correct alright good great please thanks thank you "
    "confirm confirmed continue proceed go ahead on do it done agreed cancel stop "
    "sí si vale gracias oui non merci d'accord ja nein nee danke sim não sì да нет ок хорошо спасибо tak nie evet "
    "hayır نعم لا हाँ नहीं はい いいえ 是 是的 好 好的 对 不 不是 谢谢 네 예 아니요 ใช่ ไม่ 👍"
)
_ACKNOWLEDGEMENTS = frozenset(_ACKNOWLEDGING.split())


def normalised(text: str) -> str:
    """Fold case, Unicode forms, white space and closing punctuation. Signs and inner punctuation still count."""
    text = folded(text)
    return text.rstrip(_CLOSING).lstrip("¿¡") or text


def is_acknowledgement(prompt: str) -> bool:
    """Say whether a normalised message, such as "yes, please", means nothing without what came before it."""
    return all(word in _ACKNOWLEDGEMENTS for word in _BETWEEN_WORDS.split(prompt) if word)
