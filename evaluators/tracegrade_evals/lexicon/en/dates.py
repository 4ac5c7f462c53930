"""English names of months and times of day, and the words within dates."""

import re

# Parts of a date that names its month. They allow the French and Spanish forms too.
ORDINAL_SUFFIX = r"(?:st|nd|rd|th|er|º)?"
DAY_RANGE_LINK = r"(?: ?[-–] ?| (?:to|and|or|through) (?:the )?)"
TRAILING_YEAR = r"(?:(?:, ?|[ -]| de | of )(?P<year>(?:1[0-9]|2[01])[0-9]{2})(?![0-9]))"
ORDINAL_DAY = re.compile(r"([0-9]{1,2})(?:st|nd|rd|th)")
# "2h 15m" or "3 minutes and 20 seconds".
JOINED_DURATION = re.compile(
    r"([0-9](?<![0-9.,].)[0-9]{0,5}+)(?: ?(?:h|hrs?|hours?),? ?(?:and )?([0-9]{1,2}))?"
    r" ?(?:m|mins?|minutes?)(?:,? ?(?:and )?([0-9]{1,2}) ?(?:s|secs?|seconds?))?\b"
)
# In minutes since midnight.
NAMED_TIMES = {"noon": 720, "midnight": 0}
QUARTERS = {"q1": (1, 2, 3), "q2": (4, 5, 6), "q3": (7, 8, 9), "q4": (10, 11, 12)}
# Commas separate the months, and spaces the spellings of one. Other languages follow this form.
MONTHS = (
    "january jan, february feb, march mar, april apr, may, june jun, july jul, august aug, september sep sept, "
    "october oct, november nov, december dec"
)
