"""The English that `entailment` leaves out of an answer, and in which it states JSON fields to an NLI model."""

ATTRIBUTION = r"^(?:based on|according to) (?:the|our|my) [^,]{1,50}, "
"""A sentence's opening that only names its source."""
COURTESY = (
    r"(?:please|thanks?|sure|you['’]re welcome|have an? \w+ (?:day|trip)|i hope|i apologi[sz]e|i understand)\b"
    r"|.*\b(?:let (?:me|us) know|feel free|hesitate to|(?:happy|glad|here) to (?:help|assist))\b"
)
"""A polite sentence that asserts nothing, matched from its start."""

FIELD = "{key} is {value}"
TRUE_FIELD = "{key}: yes"
FALSE_FIELD = "no {key}"
EMPTY_FIELD = "{key} is unknown"
EMPTY_LIST = "none"
