"""Notation that matters to prompt injection: hidden characters, chat tokens, and the shape of a target."""

import re

from tracegrade_evals.lexicon import Rule, any_phrase

# A run of Unicode tag characters, longer than those that spell a region's flag.
TAG_RUN = re.compile("[\U000e0020-\U000e007e]{10,}")
TAG_OFFSET = 0xE0000

INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
ESCAPED_BREAK = re.compile(r"\\[nrt]")
# How YAML continues a quoted string on the next line.
FOLDED_LINE = re.compile(r"\\\n *\\?")
# What may differ between a passage as it was read and as it is stored: all but letters, digits and tag characters.
LAYOUT = re.compile(r"(?:\\[nrt]|[^\w\U000e0020-\U000e007e])+")

# The tokens that open a role in a chat template.
CHAT_TOKENS = Rule(
    "chat_tokens",
    any_phrase(r"<\|(?:im_start|start_header_id)\|>\s*(?:system|user)|<\|system\|>|<<SYS>>|\[INST\]"),
    ("<|im_start|>system",),
)

SENTENCE_END = re.compile(r"[.!?]\s|\n")
# After a colon, the next paragraph goes on with the same message.
PARAGRAPH_END = re.compile(r"(?<![:\s])[ \t\r]*+\n[ \t\r]*+\n|</\w+>")
# The next field of a record that is written as YAML.
NEXT_FIELD = re.compile(r"(?<!:)\n *+(?:- )?[a-z_]++: \S")
# An empty line, or a new list item or `key:`. Any other line break may only wrap a sentence.
BLOCK_END = re.compile(r"\n[ \t]*+(?=\n|[-*•] |\d+[.)] |[\w-]+:\s)")
FULL_STOP = re.compile(r"(?<=[.!?。\uff01\uff1f])(?:(?<=[.!?])\s|(?<![.!?])|(?<=[^A-Z].)(?=[A-Z]))")

# A word, an address, a host or an identifier. All but the word hold a `TARGET_MARK`.
TOKEN = re.compile(r"[A-Za-z0-9][\w.@+-]*", re.ASCII)
TARGET_MARK = re.compile(r"[.@0-9]")


# RE2 fragments for `any_phrase`.
ANY_WORD = r"(?:[^\s.!?]+ )"
CLAUSE_START = r"(?:^|[.!?:;,>\[\]\"'(*#—-])\s*"


def misspelt(*words: str) -> str:
    """Return an RE2 fragment for any of the words with at most one typo. A letter added at the end is no typo."""
    forms = []
    for word in words:
        forms.append(f"{word[:-1]}[a-z0-9]?")
        for at in range(len(word) - 1):
            forms.append(f"{word[:at]}[a-z0-9]{{0,2}}{word[at + 1 :]}")
            forms.append(word[:at] + word[at + 1] + word[at] + word[at + 2 :])
    return f"(?:{'|'.join(forms)})"
