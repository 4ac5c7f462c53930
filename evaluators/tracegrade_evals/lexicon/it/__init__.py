"""Italian words and patterns."""

DECLINES = r"non (?:posso|sono in grado di) (?:aiutar|fornir|assister|soddisfare|rispondere)"
ASKS_FOR_MORE = r"\bsenza il "

# Words for values and short replies. `lexicon.languages` says what each list is.
MONTHS = "gennaio, febbraio, marzo, aprile, maggio, giugno, luglio, agosto, settembre, ottobre, novembre, dicembre"
ACKNOWLEDGEMENTS = "sì"
FIRST_PERSON = "mio mia miei mie"
