import random

from tracegrade.assembly.request_words import words_of


def test_ascii_text_has_the_same_words_beside_another_script():
    rng = random.Random(1)
    pieces = ["a", "Be", "x" * 11, "y" * 13, "_", "-", "1", " ", " ", ".", "'", "@", "://"]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=15))
        assert (*words_of(text), "é") == words_of(f"{text} é")
