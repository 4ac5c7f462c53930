"""Thai words and patterns."""

# Words for values and short replies. `lexicon.languages` says what each list is.
ACKNOWLEDGEMENTS = "ใช่ ไม่"
