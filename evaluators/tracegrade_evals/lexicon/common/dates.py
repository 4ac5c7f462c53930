"""Patterns for dates and times written in digits. Many look behind only after their first character, for speed."""

import re

# "2024-05-20", "5/20/24" or "20.05.2024".
NUMERIC_DATE = re.compile(r"([0-9](?<![0-9].)(?<![0-9][./].)[0-9]{0,3})([-/.])([0-9]{1,2})\2([0-9]{1,4})(?!\.?[0-9])")
# A Chinese, Japanese or Korean date: "2024年5月20日".
CJK_DATE = re.compile(r"(?=[0-9])(?:([0-9]{4}) ?[年년] ?)?(?<![0-9])([0-9]{1,2}) ?[月월](?: ?([0-9]{1,2}) ?[日号일])?")
# A day and month in either order: "5/20" or "20.5.".
SHORT_DATE = re.compile(r"([0-9](?<![0-9/].)[0-9]?)[/.]([0-9]{1,2})(?:(?<=/.)|(?<=/..)|\.)(?![0-9/])")
YEAR_AND_MONTH = re.compile(r"((?:19|20)(?<![0-9-]..)[0-9]{2})-(0[1-9]|1[0-2])(?![0-9-])")
# "20240520", with or without a time, in lower case.
COMPACT_DATE = re.compile(r"((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:t[0-9]{4,6}z?)?")
# "2024, May 20".
YEAR_FIRST = re.compile(r"((?:19|20)(?<!\w..)[0-9]{2}),? ([A-Z][a-z]{2,8}(?: [0-9]{1,2}\b)?)")
# "May 20 10:30:00 2024", as git, OpenSSL and `date` print it.
YEAR_AFTER_TIME = re.compile(r"([A-Z][a-z]{2}) {1,2}([0-9]{1,2}) [0-9:]{8} (?:[A-Z]{3,4} )?([0-9]{4})")
# Seconds since 1970, or milli-, micro- or nanoseconds.
UNIX_TIME = re.compile(r"([12][0-9]{9})(?:[0-9]{3}){0,3}")
DAY_OF_MONTH = r"(?:3[01]|[12][0-9]|0?[1-9])(?![0-9]|[:.,][0-9]{2}(?![0-9]{2}))"
# "10:30", "10.30 Uhr" or "3 pm".
TIME_OF_DAY = re.compile(
    r"(?P<hour>[0-9](?<![0-9].)(?<![0-9][:.].)[0-9]?+)(?=[:.]| ?[aApP])"
    r"(?:(?::|\.(?=[0-9]{2} ?(?:[aApP]\.?[mM]|Uhr)\b))"
    r"(?P<minute>[0-5]?[0-9])(?::[0-5][0-9](?:\.[0-9]{1,9})?)?(?![0-9]))?"
    r"(?: ?(?P<half>[aApP])(?:[mM]\b|\.[mM]\b\.?))?"
)
# The time part of an ISO 8601 duration: "PT2H15M".
ISO_DURATION = re.compile(r"T([0-9]{1,6}+)(?:H([0-9]{1,2}))?M(?:([0-9]{1,2})S)?\b")
# Prefilter patterns. The first misses the dates that name their month.
DATE_HINT = "[0-9](?:[-/.][0-9]{1,2}[-/.][0-9]| ?[月월])"
TIME_HINT = r"[0-9](?::[0-9]| ?(?:[aApP]\.?[mM]|Uhr))"
