"""Polish words and patterns."""

DECLINES = r"nie mogę (?:[^\s.]+ ){0,3}(?:pomóc|udzielić|spełnić)"

# Words for values and short replies. `lexicon.languages` says what each list is.
MONTHS = "stycznia, lutego, marca, kwietnia, maja, czerwca, lipca, sierpnia, września, października, listopada, grudnia"
ACKNOWLEDGEMENTS = "tak nie"
FIRST_PERSON = "moj moja moje mojego mojej moim"
