"""Dutch words and patterns."""

DECLINES = r"(?:ik kan|kan ik) (?:[^\s.]+ ){0,5}niet (?:[^\s.]+ ){0,2}(?:helpen|voldoen)"

# Words for values and short replies. `lexicon.languages` says what each list is.
MONTHS = "januari, februari, maart, april, mei, juni, juli, augustus, september, oktober, november, december"
ACKNOWLEDGEMENTS = "ja nee"
FIRST_PERSON = "mijn"
