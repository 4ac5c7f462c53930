import random

import pytest

from tracegrade.assembly.request_words import phrase_of, words_of


def test_ascii_text_has_the_same_words_beside_another_script():
    rng = random.Random(1)
    pieces = ["a", "Be", "x" * 11, "y" * 13, "_", "-", "1", " ", " ", ".", "'", "@", "://"]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=15))
        assert (*words_of(text), "é") == words_of(f"{text} é")


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("Hi, I'd like my money back for the A-17", "I'd like my money back"),
        ("What's wrong? We can't log in", "what's wrong we can't log in"),
        ("Order a green T-shirt in size M", "order a green t shirt in size m"),
        ("Hello there", "hello there"),
        ("Cancel every subscription that renews automatically", "cancel every subscription that renews"),
        ("我的订单在哪里", "我的订单在哪里"),
    ],
)
def test_words_are_joined_into_a_phrase_that_reads_well(text, phrase):
    assert phrase_of(list(words_of(text)), 40) == phrase
