import random
import re
import string
from dataclasses import replace

import pytest

from tracegrade_evals import Case, Invocation, Reference, ToolCall
from tracegrade_evals.analysis.personal.fields import PersonalKind
from tracegrade_evals.analysis.personal.placeholders import placeholder
from tracegrade_evals.analysis.personal.sensitive import find_sensitive
from tracegrade_evals.evalset.matching import CaseIndex
from tracegrade_evals.evalset.pseudonyms import Pseudonymiser, find_pseudonyms, pseudonym
from tracegrade_evals.lexicon.common.pseudonyms import PSEUDONYM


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
    ("x", "maria.k%40mail.test"),
    ("x", "[secret_7kqzmwhtbxeaa]"),
    ("x", "Priya Raman"),
    ("x", "221B Baker Street"),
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


@pytest.mark.parametrize(
    "marked",
    [
        "This is <Helen> <Achterberg>, about my order.",
        "Hello <Jorge>, Dr. <Xyloto> will see you. Ask for <xyloto>.",
        "my name is <tendai> <moyo> and i need help",
        "Send it to <John>, please.",
        "Mr. <Cook> wants to cook.",
        "<Sarah>\u202f<Cook> has the id <sarah>_<cook>_77.",
        "Hola, me llamo <Ximena> <Quispe> y vivo en <Calle Los Pinos 48>.",
        "Ship to <9 Old Mill Rd>, <Apt 4B>, Dayton, OH <45402>.",
        "it goes to <52 maple avenue> today",
        "Use <Lindenstraße 12a> in Bonn, or <8 rue de la Gare>, or <PO Box 771>.",
        "Book seats for <Amy>, <Oyelaran> and <Charlotte>.",
        "can you add <pamela> to the booking",
        "See if <Kettunen> is on call. Ask Mrs. <Linda> <Parsnip>.",
        "<Oyelaran> <Nkemdirim>\nHead of sales\n<4 Heron Rise>\nLeeds",
        "It is <18 Elm Street Rowan House>, <Suite 4>, <Apt 12>, Carlton VIC <3053>.",
        "Pick me up at <40 Kalvebod Brygge>, or at <ul. Długa 7>, <31-147> Kraków.",
        "send it to <52 maple avenue>, dayton, oh <45402>",
        "I moved to <3 Mill Lane> for Project 48213, and to <7 Ash Road>, budget 15000.",
        "<Zinzile> lost her card, so remind <Oyelaran>.",
        "Forward this to <Anna>, or to <Peter>. Yesterday <Ismail> had it.",
        "I got a letter from <Saumya> <Thaker> last week.",
        "We met in Alice Springs. Mark the row as read.",
        "Today's dishes:\n- Lomo Saltado\n- Chicha Morada",
        "Pero todavía no he comprado ninguna entrada.",
        "Try Grand Hyatt Beijing, or search for Paris Homestays to sleep in Paris.",
        "Compare Charlotte, Georgia and Florence, in Ebony or Ivy.",
        "please run the tests with numpy and print the rows",
        "Fly from Austin to San\u202fFrancisco in May, and stay at the Victoria Hotel.",
        "The Bluetooth speaker in Royal Blue works with Alexa. Will Python 3 run on it?",
        "¡Claro! Pero tenemos solo uno rojo para la entrega.",
        "It is 3 miles down the road, a 10 minute drive. Order 2 Hard Drives.",
    ],
)
def test_names_and_addresses_in_free_text_are_replaced_and_nothing_else(marked):
    original = Invocation(user_text=re.sub("[<>]", "", marked), final_response="Done.")
    hidden = masked(original)
    assert re.sub(PSEUDONYM, "*", hidden.user_text, flags=re.I) == re.sub("<.*?>", "*", marked)
    assert CaseIndex([case_of(original)]).match(original).invocation == hidden


def test_a_word_that_a_field_shows_to_be_a_thing_stays():
    original = telling("product_name", "Emma Lindqvist", "find")
    assert masked(original) == original


def test_a_name_from_a_result_is_masked_in_an_answer_with_other_words():
    call = ToolCall("courier", {}, "Helen Achterberg brings it")
    first = Invocation(user_text="Who comes?", tool_calls=(call,), final_response="It is Helen Achterberg.")
    case = case_of(first)
    again = replace(first, final_response="Helen Achterberg comes.")
    assert CaseIndex([case]).match(again).invocation.final_response == f"{case.turns[0].final_response[6:-1]} comes."


def test_a_case_made_from_placeholders_has_usable_values_and_matches_the_clear_trace():
    def paying(card, password):
        call = ToolCall("pay", {"card": card, "password": password})
        return Invocation(user_text=f"Pay with {card}, password: {password} now", tool_calls=(call,))

    card, password = "4242424242424242", "Corr3ct-Staple"
    case = case_of(paying(placeholder("card", card, b"k"), placeholder("secret", password, b"k")))
    args = case.turns[0].tool_calls[0].args
    assert re.fullmatch(r"400000000\d{3}4242", args["card"])
    assert [found.kind for found in find_sensitive(args["card"])] == ["card"]
    other_key = paying(placeholder("card", card, b"other"), placeholder("secret", password, b"other"))
    for trace in (paying(card, password), other_key):
        assert CaseIndex([case]).match(trace).invocation.tool_calls[0].args == args


def test_cookies_that_were_stored_in_clear_are_replaced():
    value = "a81c47e09b3d52f6a81c47e0"
    call = ToolCall("get", {"headers": {"Cookie": f"theme=dark; cart={value}"}, "cookies": {"k": value[::-1]}})
    assert not re.search(f"{value}|{value[::-1]}", repr(masked(Invocation(tool_calls=(call,)))))


def test_a_value_that_draws_a_pseudonym_of_the_case_by_chance_stays():
    shown = pseudonym("postcode", "94110")
    order = next(each for n in range(10**5) if pseudonym("postcode", each := f"order_{n}") == shown)
    original = Invocation(user_text="Ship it", tool_calls=(ToolCall("ship", {"zip": "94110", "order": order}),))
    assert CaseIndex([case_of(original)]).match(original).invocation == masked(original)
