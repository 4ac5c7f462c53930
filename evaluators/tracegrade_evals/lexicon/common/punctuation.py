"""Marks that end sentences and passages, and typeset forms of plain characters."""

import re

SENTENCE_END = re.compile(r"[.!?…؟।۔][\"'”’»)*]{0,3}(?=\s)|[。！？][」』”）]?|\n")
# Where to split a long text, best first: between records, lines, sentences, fields, words.
PASSAGE_BREAKS = ("},", "\n", ". ", "。", ", ", " ")
CLOSING_MARKS = " .,;:!?。、؟।۔"
WORD_SEPARATOR = re.compile(f"[{CLOSING_MARKS}¿¡،-]+")
TYPESET_MARKS = (("‘", "'"), ("’", "'"), ("“", '"'), ("”", '"'), ("\u2010", "-"), ("\u2013", "-"), ("\u2212", "-"))
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufe0f\ufeff]")
# A full stop that ends no sentence: after an initial, a common abbreviation or a list number.
ABBREVIATION = re.compile(r"(?:\b(?:[A-Za-z]|Mrs?|Ms|Dr|Prof|St|No|vs|approx)|^\s*\d{1,2})\.\Z", re.MULTILINE)
