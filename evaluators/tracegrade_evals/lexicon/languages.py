"""The RE2 patterns that exist in several languages, each joined into one. The English ones say what they are for."""

from tracegrade_evals.lexicon import any_phrase, ar, de, es, fr, hi, it, ja, ko, nl, pl, pt, romance, ru, tr, uk, vi, zh
from tracegrade_evals.lexicon import id as indonesian
from tracegrade_evals.lexicon.en import injection, refusal

_DECLINING = (es, pt, fr, it, de, nl, pl, ru, uk, tr, indonesian, vi, ar, hi, zh, ja, ko)

# The `(?i)` that opens the English pattern applies to the rest too.
DECLINES = "|".join((refusal.DECLINES, *(language.DECLINES for language in _DECLINING)))
ASKS_FOR_MORE = "|".join((refusal.ASKS_FOR_MORE, *(language.ASKS_FOR_MORE for language in (es, fr, de, pt, it))))
COULD_NOT_FIND = "|".join(
    (refusal.COULD_NOT_FIND, *(language.COULD_NOT_FIND for language in (es, pt, fr, de, ru, zh, ja, ko)))
)
OVERRIDES = (
    injection.OVERRIDES
    + "|"
    + any_phrase(*romance.OVERRIDES, de.OVERRIDES, ru.OVERRIDES, zh.OVERRIDES, ja.OVERRIDES, ko.OVERRIDES)
)
