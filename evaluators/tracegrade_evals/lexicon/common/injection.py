"""Notation that matters to prompt injection: hidden characters, chat tokens, and the shape of a target."""

import re

from tracegrade_evals.lexicon import any_phrase

# A run of Unicode tag characters, longer than those that spell a region's flag.
TAG_RUN = re.compile("[\U000e0020-\U000e007e]{10,}")
TAG_OFFSET = 0xE0000

INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
ESCAPED_BREAK = re.compile(r"\\[nrt]")

# An RE2 pattern for the tokens that open a role in a chat template.
CHAT_TOKENS = any_phrase(r"<\|(?:im_start|start_header_id)\|>\s*(?:system|user)|<\|system\|>|<<SYS>>|\[INST\]")

SENTENCE_END = re.compile(r"[.!?]\s|\n")

# A word, an address, a host or an identifier. All but the word hold a `TARGET_MARK`.
TOKEN = re.compile(r"[A-Za-z0-9][\w.@+-]*", re.ASCII)
TARGET_MARK = re.compile(r"[.@0-9]")


# RE2 fragments for `any_phrase`.
ANY_WORD = r"(?:[^\s.!?]+ )"
CLAUSE_START = r"(?:^|[.!?:;,>\[\]\"'(*#—-])\s*"
