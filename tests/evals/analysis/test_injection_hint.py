import random
import re
from re import _parser as parser

from tracegrade_evals.analysis.injection import passages
from tracegrade_evals.analysis.text.patterns import search

CHARACTERS = "abz09_- \n.,:@'#"
CATEGORIES = {parser.CATEGORY_SPACE: r"\s", parser.CATEGORY_NOT_SPACE: r"\S", parser.CATEGORY_WORD: r"\w"}


def is_in(char, items):
    tests = {
        parser.LITERAL: lambda code: ord(char) == code,
        parser.RANGE: lambda ends: ends[0] <= ord(char) <= ends[1],
        parser.CATEGORY: lambda category: re.match(CATEGORIES[category], char),
    }
    return any(tests[kind](value) for kind, value in items if kind in tests) != (items[0][0] is parser.NEGATE)


def written_from(nodes, rng):
    """Yield the pieces of a random text that follows the parsed pattern, apart from its anchors."""
    for kind, value in nodes:
        if kind is parser.LITERAL:
            yield chr(value)
        elif kind is parser.IN:
            listed = [chr(code) for each, code in value if each is parser.LITERAL]
            yield rng.choice([char for char in (*CHARACTERS, *listed) if is_in(char, value)] or CHARACTERS)
        elif kind is parser.BRANCH:
            yield from written_from(rng.choice(value[1]), rng)
        elif kind is parser.SUBPATTERN:
            yield from written_from(value[-1], rng)
        elif kind is parser.MAX_REPEAT:
            least, most, body = value
            for _ in range(rng.randint(least, min(most, least + 2))):
                yield from written_from(body, rng)


def test_the_hint_matches_whatever_the_phrases_do():
    rng, parsed = random.Random(1), parser.parse(passages._ANY_KIND)
    texts = ["".join(written_from(parsed, rng)) for _ in range(1000)]
    passed_over = [text for text in texts if not passages.may_hold_injection(text)]
    assert len(passed_over) < 100
    assert len(passages._HINT) < len(passages._ANY_KIND)
    assert [text for text in passed_over if search(passages._ANY_KIND, text)] == []
