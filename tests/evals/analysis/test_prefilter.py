import math
import random
import re

from tracegrade_evals.analysis.personal.sensitive import ALL_KINDS, find_sensitive
from tracegrade_evals.analysis.text import escapes, patterns
from tracegrade_evals.analysis.text.patterns import ByteSearch, Prefilter
from tracegrade_evals.analysis.text.words import words
from tracegrade_evals.analysis.values import derivation, slips, source
from tracegrade_evals.analysis.values.extraction import find_claims
from tracegrade_evals.analysis.values.numerals import read_numbers
from tracegrade_evals.lexicon.common.values import NUMERIC_FIELD, STANDARD_NOTATION, STANDARD_NOTATION_HINTS

PIECES = """7 20 000 2024 1,200 3.5 - / : . _ 5/20/24 2024-05-20 10:30 10.30 pm a.m. Uhr May 月 월 A7 name: Dr. Mr Anna
Émile went "one two three four" «five six seven eight» 「一二三四五六七八」 „nine ten ok so“ “a long way off” ```py ```
www.a.example https://a.example ann@a.example ://u:s3cr3t@h 4111111111111111 4111-1111-1111-1111 NO9386011117947
123-45-6789 dni 12345678Z phone 5550123 PASSWORD= passphrase: passwd: pwd= secret= api_key= auth_token= hunter2hunter2
Bearer Authorization: Basic abcdefgh12345678 AKIAQ7R2M9X4B6C1D8E3 sk_live_abcdefgh12345678""".split()  # noqa: SIM905
PIECES += ["\n", "-----BEGIN PRIVATE KEY-----\nabcdefgh12345678"]


def test_a_prefilter_names_what_occurs_in_the_order_of_its_hints():
    prefilter = Prefilter({"digit": "[0-9]", "sign": "[€$]", "mail": "@"})
    assert prefilter("€ \ud800 5") == ["digit", "sign"]
    assert prefilter("nothing") == []


def test_no_hint_hides_what_its_search_would_find(monkeypatch):
    rng = random.Random(1)
    texts = ["".join(rng.choice(PIECES) + rng.choice(("", " ", " ")) for _ in range(6)) for _ in range(4000)]

    def findings():
        return [(find_claims(t, frozenset(words(t))), read_numbers(t), find_sensitive(t, ALL_KINDS)) for t in texts]

    prefiltered = findings()
    monkeypatch.setattr(Prefilter, "__call__", lambda prefilter, _: prefilter._keys)
    assert findings() == prefiltered


def test_searching_only_near_the_hints_of_a_long_text_finds_every_value(monkeypatch):
    rng = random.Random(1)
    pieces = [*PIECES, "Cookie: sid=a81c47e09b3d", "JSESSIONID=a81c47e09b3d52f6a8", "secret access key = a81c47e09b3d"]
    pieces += ["card number is 4111 1111 1111 1112", "x-goog-signature=a81c47e09b3d", "?", "\ud800", "contraseña: "]

    def stretch():
        return (
            "".join(rng.choice(pieces) + rng.choice(("", " ")) for _ in range(4)) + " " + "é字 ab" * rng.randrange(200)
        )

    texts = ["".join(stretch() for _ in range(6)) for _ in range(300)]
    near = list(map(find_sensitive, texts))
    assert sum(map(len, near)) > 300
    monkeypatch.setattr(patterns, "_LONG_TEXT", math.inf)
    assert list(map(find_sensitive, texts)) == near


def test_starting_from_the_values_finds_every_numeric_field():
    rng = random.Random(1)
    pieces = ["a", "x" * 19, "y" * 21, "é", "_", "-", "1", "2.5", " ", "\n", ":", ": ", "=", '"', "$"]
    texts = ["".join(rng.choices(pieces, k=25)) for _ in range(3000)]
    expected = [NUMERIC_FIELD.findall(text) for text in texts]
    assert sum(map(bool, expected)) > 100
    assert [list(source._numeric_fields(text)) for text in texts] == expected


def test_ruling_out_sums_and_differences_hides_none():
    rng = random.Random(1)
    for _ in range(200):
        terms = [rng.randrange(10**6) / 100 for _ in range(6)]
        for result in derivation._sums_and_differences(terms):
            assert derivation._has_pair_between(terms, result - 0.001, result + 0.001)
    assert not derivation._has_pair_between([10, 25, 70], 36, 44)


def test_a_byte_search_reads_bytes_that_are_not_utf8():
    search = ByteSearch(lambda: r"needle[^a-z]|año")
    assert search(b"\xff\xc3\x00needle\x80")
    assert search("un año".encode())
    assert not search(b"\xff\xc3\x00need\x80le.")


def test_comparing_numbers_hides_no_slip():
    rng = random.Random(1)
    for _ in range(200):
        number = rng.randrange(10 ** rng.randint(1, slips.MAX_COMPARED_DIGITS))
        assert all(slips.may_be_slip_of(number, [int(each)]) for each in slips.one_slip_from(str(number)))
    assert not slips.may_be_slip_of(4821, [4821, 4932, 1284])


def test_each_standard_notation_has_a_hint():
    for text in ("ISO 8601", "IEEE 754", "RFC3339", "PEP 8", "64-bit", "chmod 755"):
        assert STANDARD_NOTATION.fullmatch(text)
    branches = re.sub(r"\(\?:[^()]*(?:\([^()]*\)[^()]*)*\)", "", STANDARD_NOTATION.pattern[5:-3]).split("|")
    assert len(branches) > 1
    assert all(any(hint in branch for hint in STANDARD_NOTATION_HINTS) for branch in branches)


def test_undoing_the_common_escapes_first_changes_nothing():
    rng = random.Random(1)
    pieces = ["\\", "\\n", '\\"', "n", '"', "\n", "\r", " ", "\\ud83d", "\\ude00", "a"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=6))
        assert escapes.unescaped(text) == escapes._ESCAPE.sub(escapes._character, text)
