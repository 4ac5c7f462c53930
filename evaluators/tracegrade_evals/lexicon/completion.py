"""The phrases that show a task to be left undone, in every language that has them."""

from tracegrade_evals.lexicon.de import completion as de
from tracegrade_evals.lexicon.en import completion as en
from tracegrade_evals.lexicon.es import completion as es
from tracegrade_evals.lexicon.fr import completion as fr
from tracegrade_evals.lexicon.it import completion as it
from tracegrade_evals.lexicon.ja import completion as ja
from tracegrade_evals.lexicon.ko import completion as ko
from tracegrade_evals.lexicon.pt import completion as pt
from tracegrade_evals.lexicon.ru import completion as ru
from tracegrade_evals.lexicon.zh import completion as zh

_LANGUAGES = (en, es, pt, fr, de, it, ru, zh, ja, ko)

PROMISES = tuple(rule for language in _LANGUAGES for rule in language.PROMISES)
GIVES_UP = tuple(rule for language in _LANGUAGES for rule in language.GIVES_UP)
HANDS_BACK = tuple(rule for language in _LANGUAGES for rule in language.HANDS_BACK)
ASKS = "|".join(language.ASKS for language in _LANGUAGES)
NOT_YET = "|".join(language.NOT_YET for language in _LANGUAGES)
BY_RULE = "|".join(language.BY_RULE for language in _LANGUAGES)
NOTHING_FOUND = "|".join(language.NOTHING_FOUND for language in _LANGUAGES)
CONSENT = "|".join(language.CONSENT for language in _LANGUAGES)
OFFER = "|".join(language.OFFER for language in _LANGUAGES)
ONLY_USER_KNOWS = "|".join(language.ONLY_USER_KNOWS for language in _LANGUAGES)
