"""Hindi words and patterns."""

DECLINES = r"(?:मदद|सहायता) नहीं कर सकत"

# Words for values and short replies. `lexicon.languages` says what each list is.
ACKNOWLEDGEMENTS = "हाँ नहीं"
