"""Arabic words and patterns."""

DECLINES = r"لا (?:يمكنني|أستطيع) (?:ال)?(?:مساعد|تقديم|تلبية)"

# Words for values and short replies. `lexicon.languages` says what each list is.
ACKNOWLEDGEMENTS = "نعم لا"
