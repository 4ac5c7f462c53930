import weakref

from tracegrade_evals import Invocation, Turn
from tracegrade_evals._turn_cache import cached_on_turn


@cached_on_turn
def letters(turn):
    return set(turn.user_text)


def test_an_invocation_keeps_its_work_until_the_next_is_graded_and_an_earlier_turn_for_good():
    earlier = Turn(user_text="a")
    first, second = Invocation(user_text="b", history=(earlier,)), Invocation(user_text="c")
    of_first, of_earlier = weakref.ref(letters(first)), weakref.ref(letters(earlier))
    assert letters(first) is of_first()
    assert letters(second) == {"c"}
    assert of_first() is None
    assert letters(earlier) is of_earlier()
    assert letters(first) == {"b"}
