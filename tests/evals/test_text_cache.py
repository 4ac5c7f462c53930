import weakref

from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals.text_cache import text_cache


class Derived:
    def __init__(self, *texts):
        self.texts = texts


def test_a_repeated_text_is_worked_on_once_however_long():
    derive = text_cache(8)(lambda text: Derived(text))
    for text in ("short", "x" * 5_000_000):
        assert derive(text) is derive(text)


def test_long_texts_are_let_go_long_before_the_entries_run_out():
    derive = text_cache(1000)(lambda kind, text: Derived(kind, text))
    results = [weakref.ref(derive(None, bytes([number]) * 900_000)) for number in range(20)]
    assert [result() is not None for result in results] == [False] * 18 + [True] * 2


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([0, 1, 800_000, 2_100_000])), max_size=12))
def test_it_never_changes_a_result(shapes):
    derive = text_cache(4)(lambda text: (text[:1], len(text)))
    assert [derive(letter * length) for letter, length in shapes] == [
        (letter[:length], length) for letter, length in shapes
    ]
