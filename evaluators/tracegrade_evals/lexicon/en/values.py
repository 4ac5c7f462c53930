"""English words around the values in an answer."""

import re

from tracegrade_evals.lexicon import word_set
from tracegrade_evals.lexicon.common.values import CAPITALISED_WORD, LOWER_CASE, UPPER_CASE

# Words after which a number names something, and is no quantity.
NUMBER_LABELS = word_set("id no code zip number suite apt room gate flight order ticket version extension pin")
# What comes before the last digits of a longer number: "ending in", "****".
LAST_DIGITS_CUE = re.compile(r"(?:\bend(?:ing|s)?\b|\bdigits\b|\blast (?:four|4)\b|[*•xX.]{3}|…)[a-z :*-]{0,8}\Z")
# The number of a list item or step.
LIST_NUMBER = re.compile(
    r"^[ \t>#*_|-]{0,12}(?:(?:step|option) )?\(?[0-9]{1,3}(?:[.):](?![0-9])|、)", re.MULTILINE | re.IGNORECASE
)
# Citation marks, "24/7" and word counts.
NOT_A_CLAIM = re.compile(
    r"\[\^?[0-9]{1,2}(?:, ?[0-9]{1,2}){0,9}\]|24/7|[0-9](?<![0-9].)[0-9]{0,3}+(?:,[0-9]{3})? words\b|【[^】\n]{1,40}】"
)
HTTP_STATUS_CUE = re.compile(r"\b(?:http|status|error|response|return|respond)", re.IGNORECASE)
MEAN_WORDS = frozenset({"average", "averages", "averaged", "averaging", "avg", "mean"})
# A name after a title, or a run of capitalised words within a sentence. Labels are left out, and so is a name that
# spells out a code: "Las Vegas (LAS)".
PROPER_NAME = re.compile(
    rf" (?=[*{UPPER_CASE}])(?<=[{LOWER_CASE},] )(?:\*\*)?"
    rf"(?:(?:Mrs?|Ms|Dr|Prof)\.? ({CAPITALISED_WORD}(?: {CAPITALISED_WORD}){{0,3}}+)"
    rf"|({CAPITALISED_WORD}(?: {CAPITALISED_WORD}){{1,5}}+))(?!\*{{0,2}}:| \([A-Z]{{2,5}}\))"
)
# A name that opens a sentence, less its first word, which has a capital anyway.
OPENING_NAME = re.compile(
    rf"[.!?](?<![0-9].)(?<!Dr.)(?<!M[rs].)(?<!Mrs.)(?<!Prof.) "
    rf"{CAPITALISED_WORD} ({CAPITALISED_WORD}(?: {CAPITALISED_WORD}){{0,3}}+)(?= [{LOWER_CASE}])"
)
# "Name: Ann Lee".
LABELLED_NAME = re.compile(rf"ame(?<=\b[Nn]ame)[*: ]{{1,6}}({CAPITALISED_WORD}(?: {CAPITALISED_WORD}){{0,3}}+)")
# A prefilter pattern for the three above.
NAME_HINT = rf"(?:[{UPPER_CASE}][{LOWER_CASE}]+ |(?:Mrs?|Ms|Dr|Prof)\. |ame[*: ]+)[{UPPER_CASE}]"
PERCENT_WORDS = ("%", "percent")

# The English parts of lists that `lexicon.languages` joins and describes.
HEDGES = "about almost approx approximately around nearly over roughly some than under circa ca"
CURRENCIES = "usd eur gbp chf jpy cny inr dollar dollars euro euros"
SCALES = {
    "k": 1e3,
    "thousand": 1e3,
    "lakh": 1e5,
    "m": 1e6,
    "mn": 1e6,
    "million": 1e6,
    "millions": 1e6,
    "crore": 1e7,
    "b": 1e9,
    "bn": 1e9,
    "billion": 1e9,
    "trillion": 1e12,
}
_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
NUMBER_WORDS = {
    **{word: float(n) for n, word in enumerate(_CARDINALS.split())},
    **{word: 10.0 * n for n, word in enumerate(_TENS.split(), 2)},
    **{word: float(n) for n, word in enumerate(_ORDINALS.split(), 1)},
    "dozen": 12.0,
    "thousand": 1000.0,
}
ACKNOWLEDGEMENTS = (
    "y n yes yeah yep yup no nope nah ok okay k sure fine right correct alright good great please thanks thank you "
    "confirm confirmed continue proceed go ahead on do it done agreed cancel stop 👍"
)
