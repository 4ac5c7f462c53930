import random
import string

import pytest

from tracegrade_evals import Case, Invocation, Reference, ToolCall
from tracegrade_evals.analysis.personal.fields import PersonalKind
from tracegrade_evals.analysis.personal.sensitive import find_sensitive
from tracegrade_evals.evalset.matching import CaseIndex
from tracegrade_evals.evalset.pseudonyms import Pseudonymiser, find_pseudonyms, pseudonym


def masked(invocation):
    return Pseudonymiser.of(invocation.turns).invocation(invocation)


def case_of(invocation):
    turns = masked(invocation).turns
    return Case(
        "c",
        tuple(
            Reference(user_text=t.user_text, final_response=t.final_response, tool_calls=t.tool_calls) for t in turns
        ),
    )


def telling(field, value, tool="update"):
    call = ToolCall(tool, {field: value}, {"saved": [f"It is now {value}"]})
    return Invocation(user_text=f"Use {value}, thanks.", final_response=f"Noted: {value}.", tool_calls=(call,))


PERSONAL = [
    ("x", "maria.k@mail.test"),
    ("x", "alice@example.com"),
    ("x", "+44 20 7946 0958"),
    ("x", "(415) 555-0134"),
    ("x", "4242 4242 4242 4242"),
    ("x", "DE89 3704 0044 0532 0130 00"),
    ("x", "536-22-1847"),
    ("x", "ghp_" + "aB3dE9" * 6),
    ("name", "Maria Kowalska"),
    ("customerName", "José Núñez-Ortega"),
    ("full_name", "山田太郎"),
    ("shipping_address", "12 Mill Lane, Leeds"),
    ("password", "tr0ub4dor&3"),
    ("phone", 4155552671),
    ("zip", "94110"),
    ("date_of_birth", "1984-03-09"),
    ("username", "mkowalska"),
]


@pytest.mark.parametrize(("field", "value"), PERSONAL)
def test_a_value_is_replaced_alike_everywhere_and_its_trace_still_finds_the_case(field, value):
    original = telling(field, value)
    hidden = masked(original)
    assert str(value) not in repr(hidden)
    assert hidden == telling(field, hidden.tool_calls[0].args[field])
    index = CaseIndex([case_of(original)])
    assert index.match(original).invocation == hidden
    assert index.match(hidden).invocation is hidden


@pytest.mark.parametrize(
    ("tool", "field", "value"),
    [
        ("get_product", "name", "Blue Widget"),
        ("transfer_to_agent", "agent_name", "Billing"),
        ("ping", "ip_address", "10.0.0.1"),
        ("find", "order_id", "4155552671"),
        ("list", "page_token", "abcdef"),
        ("notify", "email", True),
    ],
)
def test_other_values_stay(tool, field, value):
    assert masked(telling(field, value, tool)) == telling(field, value, tool)


def test_parts_of_names_and_other_layouts_of_numbers_are_followed():
    call = ToolCall("book", {"guest_name": "Will Okafor", "phone": "4155552671"})
    hidden = masked(Invocation(user_text="okafor, 415 555 2671", final_response="Will, I will", tool_calls=(call,)))
    first, last, phone = " ".join(hidden.tool_calls[0].args.values()).split()
    assert hidden.user_text == f"{last.lower()}, {phone[:3]} 555 {phone[6:]}"
    assert hidden.final_response == f"{first}, I will"


def test_many_values_keep_apart():
    call = ToolCall("list", {}, [{"email": f"p{n}@mail.test"} for n in range(600)])
    assert len({row["email"] for row in masked(Invocation(tool_calls=(call,))).tool_calls[0].result}) == 600


@pytest.mark.parametrize("kind", PersonalKind.__args__)
def test_every_pseudonym_is_recognised_and_has_valid_check_digits(kind):
    draw = random.Random(1)
    for _ in range(200):
        shown = pseudonym(kind, "".join(draw.choices(string.ascii_letters + string.digits + " -", k=10)))
        assert list(find_pseudonyms(shown)) == [(kind, 0, len(shown))]
        if kind in ("card", "iban"):
            assert [found.kind for found in find_sensitive(shown)] == [kind]


def test_a_name_that_only_a_later_turn_revealed_is_matched_and_nobody_else_is():
    first = Invocation(user_text="I am Maria Kowalska.", final_response="Hello, Maria!")
    call = ToolCall("book", {"name": "Maria Kowalska"})
    case = case_of(Invocation(user_text="Book it", tool_calls=(call,), history=(first,)))
    index = CaseIndex([case])
    assert index.match(first).invocation.final_response == case.turns[0].final_response != first.final_response
    assert index.match(Invocation(user_text="I am Peter Kowalska.")) is None


def test_a_wrong_value_is_still_wrong_once_masked():
    original = telling("to", "maria@mail.test")
    wrong = Invocation(user_text=original.user_text, tool_calls=(ToolCall("update", {"to": "peter@mail.test"}),))
    match = CaseIndex([case_of(original)]).match(wrong)
    assert match.invocation.tool_calls[0].args != match.reference.tool_calls[0].args
