import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals import Invocation, ToolCall
from tracegrade_evals.hallucination.grounding import Grounding


def grade(result, answer):
    call = ToolCall("lookup", {}, result)
    return Grounding(strict=True)(Invocation(user_text="Tell me.", tool_calls=(call,), final_response=answer))


def marked(result, answer):
    return [answer[place.start : place.end] for place in grade(result, answer).evidence]


CART = {"items": [{"price": 19.99, "state": "sent"}, {"price": 45.5, "state": "sent"}, {"price": 120.25}]}
POLICY = "Refunds are issued to the original payment method within a week."

# The evidence, an answer with a gap, a value that the evidence supports, one that it does not, and its kind.
CASES = [
    ({"total": 1200.0}, "It costs {}.", "$1,200.00", "$1,300.00", "number"),
    ("total: $1,200.00", "It costs {} in all.", "1200", "200", "number"),
    ('{"body": "{\\"total\\": 59}"}', "It costs {}.", "$59", "$95", "number"),
    ({"total": 1200.5}, "Das kostet {} €.", "1.200,50", "1.200,60", "number"),
    ({"total": 1200.5}, "Cela coûte {} €.", "1\u202f200,50", "1\u202f300,50", "number"),
    ("Summe: 1.200,50 EUR", "That is {}.", "€1,200.50", "€1,250.50", "number"),
    ({"total": 120000}, "It is {}.", "₹1,20,000", "₹1,30,000", "number"),
    ({"total": 1200}, "CHF {}", "1'200", "1'300", "number"),
    ({"total": 1200}, "总价是{}元。", "１２００", "１３００", "number"),
    ({"total": 1200}, "المجموع {} ريال", "١٢٠٠", "١٣٠٠", "number"),
    ({"total": 1200}, "ราคา{}บาท", "๑๒๐๐", "๑๓๐๐", "number"),
    ({"people": 35000}, "约有{}人", "3.5万", "4.5万", "number"),
    ({"people": 1234567}, "It has {} people.", "1.2 million", "1.4 million", "number"),
    ("revenue of $2.5M", "Revenue was {}.", "$2,500,000", "$2,600,000", "number"),
    ({"temp": 21.46}, "It is {}°C.", "21.5", "21.7", "number"),
    ({"km": 1234}, "It is about {} km.", "1,200", "1,500", "number"),
    ({"rate": 0.256}, "The rate is {}.", "25.6%", "26.6%", "number"),
    ({"rate": 1e-05}, "The rate is {}.", "0.00001", "0.00002", "number"),
    ({"rate": 0.000025}, "The rate is {}.", "2.5e-5", "2.5e-4", "number"),
    ({"min": 5, "max": 12.5}, "It takes 5kg-{}kg.", "12.5", "13.5", "number"),
    ({"amount": 9550}, "We charged {}.", "$95.50", "$95.60", "number"),
    ("It takes three days.", "It takes {} days.", "3", "4", "number"),
    ("item,qty,price\nbolt,7,250", "Each is {}.", "$250", "$350", "number"),
    ({"date": "2024-05-20", "fee": 7}, "The fee is {}.", "$7", "$20", "number"),
    ({"storage": "64 GB"}, "It has {}GB.", "64", "54", "number"),
    ({"card": "4000056655665556"}, "The card ending in {}.", "5556", "5557", "number"),
    ({"flight": "UA869"}, "Take UA {}.", "869", "868", "number"),
    ({"price": 100.25, "shipping": 7}, "In all {}.", "$107.25", "$108.25", "number"),
    ({"old": 236.51, "new": 269.16}, "You pay {} more.", "$32.65", "$32.75", "number"),
    ({"price": 19.99, "count": 3}, "3 at $19.99 make {}.", "$59.97", "$59.87", "number"),
    ({"fee": 35}, "At $35 each, three bags cost {}.", "$105", "$115", "number"),
    ({"price": 80, "discount": "15%"}, "15% off $80 leaves {}.", "$68", "$69", "number"),
    (CART, "The total is {}.", "$185.74", "$185.64", "number"),
    (CART, "{} of them were sent.", "2", "5", "number"),
    ("a 11.10 b 22.25 c 40.50", "The total is {}: $11.10, $22.25 and $40.50.", "$73.85", "$73.95", "number"),
    ({"date": "2024-05-20"}, "It leaves on {}.", "May 20", "May 21", "date"),
    ({"date": "2024-05-20T08:00:00Z"}, "It leaves on {}.", "May 20th, 2024", "May 20th, 2025", "date"),
    ({"date": "2024-05-20"}, "It leaves on the {}.", "20th of May", "20th of June", "date"),
    ("on 20 May 2024", "It leaves on {}.", "2024-05-20", "2024-05-02", "date"),
    ({"date": "2024-05-20"}, "It leaves on {}.", "5/20/2024", "5/21/2024", "date"),
    ({"date": "2024-05-20"}, "Abflug am {}.", "20.05.2024", "20.06.2024", "date"),
    ({"date": "2024-03-20"}, "Abflug am {}.", "20. März 2024", "21. März 2024", "date"),
    ({"date": "2024-05-20"}, "Вылет {}.", "20 мая", "20 июня", "date"),
    ({"date": "2024-05-20"}, "{}出发", "2024年5月20日", "2024年6月20日", "date"),
    ({"at": 1716192000}, "It left on {}.", "May 20, 2024", "May 25, 2024", "date"),
    ("Released 2017, March", "It came out in {}.", "March 2017", "April 2017", "date"),
    ({"at": "2024-05-20T15:30:00"}, "It leaves at {}.", "3:30 PM", "3:30 AM", "time"),
    ("opens at 9am", "It opens at {}.", "09:00", "09:30", "time"),
    ({"at": "15:00"}, "It leaves at {}", "3 p.m.", "4 p.m.", "time"),
    ({"flight": "UA 869"}, "Take {}.", "UA869", "UA896", "identifier"),
    ({"order": "ORD-12345"}, "Order {} is here.", "ord12345", "ORD-1234", "identifier"),
    ({"code": "X7BYG1"}, "订单{}已发货", "X7BYG1", "X7BYG2", "identifier"),
    ({"user": "müller42"}, "You are {}.", "müller42", "müller43", "identifier"),
    ({"item": 7706410293}, "Item {}.", "7706410293", "7706410294", "identifier"),
    ({"phone": "2025550143"}, "Call {}.", "202-555-0143", "202-555-0144", "identifier"),
    ({"mail": "Help@example.com"}, "Write to {}.", "help@example.com", "sales@example.com", "identifier"),
    ("https://example.com/a/b?x=1", "See [this]({}).", "http://www.example.com/a/b/", "https://example.com/a/c", "url"),
    ("see example.com/help", "Go to {}.", "https://example.com/help", "https://example.com/hel", "url"),
    (POLICY, "It says {}.", '"issued to the original payment method"', '"issued to any payment method"', "quotation"),
    (POLICY, "It says {}.", "“Refunds are issued … within a week”", "“Refunds are issued … within a day”", "quotation"),
    ("退款将退回原支付方式", "政策写着{}。", "「退款将退回原支付方式」", "「退款将以现金方式支付」", "quotation"),
    ({"first": "jose", "last": "garcia"}, "It was signed by {}.", "José García", "José Romero", "name"),
    ({"agent": "Ann Okafor"}, "Ann {} will call.", "Okafor", "Miller", "name"),
    ({"guest": "Ann Okafor"}, "- **Name:** {}", "Ann Okafor", "Ann Miller", "name"),
    ({"doctor": "Okafor"}, "You will see Dr. {}.", "Okafor", "Miller", "name"),
    ({"state": "NY"}, "It ships from {}.", "New York", "Rhode Island", "name"),
    ("Анна Петрова", "Заказ передан {}.", "Анне Петровой", "Анне Сидоровой", "name"),
]


@pytest.mark.parametrize(("result", "answer", "right", "wrong", "kind"), CASES)
def test_a_value_passes_in_any_spelling_and_a_near_one_fails(result, answer, right, wrong, kind):
    assert grade(result, answer.format(right)).passed
    failure = grade(result, answer.format(wrong))
    assert (failure.failed, failure.code) == (True, f"unsupported_{kind}")
    assert marked(result, answer.format(wrong)) == [wrong]


@pytest.mark.parametrize(
    "answer",
    [
        "Choose:\n1. Wait\n2. Cancel\n3) Ask\nIs option 3 best?",
        "It is sent [4], and we answer 24/7.",
        'Reply with "I want to cancel my order" to go on.',
        'It is "on the way".',
        "What is its id (e.g., AB12345)?",
        "Run:\n```python\nsleep(30)\n```",
        "Here it is in 50 words.",
        "## Your Order Summary\nsee the **Delivery Status**: sent",
        "It goes to Las Vegas (LAS).",
        "Ich habe dem Kunden Geld geschickt und das ist alles.",
        "There is a fee of $0.",
    ],
)
def test_what_only_looks_like_a_claim_passes(answer):
    assert grade({"status": "sent"}, answer).passed


def test_a_number_inside_an_identifier_does_not_support_another_prefix():
    assert grade({"flight": "UA869"}, "Take DL 869.").failed


def test_a_postcode_is_not_a_sum():
    assert marked({"zip": "10093", "fee": 50}, "It goes to NY 10043.") == ["10043"]


def test_among_many_numbers_a_chance_sum_does_not_count():
    assert grade(" ".join(f"{100 + 7 * n}.25" for n in range(200)), "It costs $207.50.").failed


# From two cents, because two is the sum of one and one.
@given(st.integers(2, 10**9), st.sampled_from([(",", "."), (".", ","), (" ", ","), ("", "."), ("'", ".")]))
def test_an_amount_is_the_same_in_every_format(cents, marks):
    def written(amount):
        return f"{amount / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})

    assert grade({"total": cents / 100}, f"That is €{written(cents)}.").passed
    assert grade({"total": cents / 100}, f"That is €{written(cents + 1)}.").failed


@given(st.dates().filter(lambda day: 1900 < day.year < 2100), st.sampled_from(["%B %d, %Y", "%d %b %Y", "%d/%m/%Y"]))
def test_a_date_is_the_same_in_every_format(day, form):
    assert grade({"on": day.isoformat()}, f"It is on {day:{form}}.").passed
    assert grade(f"It is on {day:{form}}.", f"On {day.isoformat()}.").passed
    assert grade({"on": day.isoformat()}, f"It is on {day.fromordinal(day.toordinal() + 1):{form}}.").failed


PIECES = [
    *"0159",
    *("h", "m", " days", "°F", "PT"),
    *".,:-/_ \n$%\"@#'x",
    "12",
    "2024",
    "000",
    "May",
    "pm",
    "UA",
    "e",
    "k",
    "万",
    "月",
    "٣",
    "²",
    "İ",
    "Ann",
]
awkward_text = st.lists(st.sampled_from([*PIECES, "http://", "9" * 50, "\ud800"]), max_size=25).map("".join) | st.text()


@given(st.lists(st.sampled_from([value for case in CASES for value in case[2:4]]), min_size=1, max_size=8))
def test_values_copied_from_the_evidence_pass_in_any_order(values):
    assert grade("; ".join(values), f"We have {'; and '.join(reversed(values))}.").passed


@given(awkward_text, awkward_text)
def test_any_answer_fails_exactly_when_a_part_of_it_is_marked(result, text):
    answer = f"So {text}"
    graded = grade(result, answer)
    assert graded.failed == bool(graded.evidence)
    assert all(0 <= place.start < place.end <= len(answer) for place in graded.evidence)


SALES = [["EU", 1234567.891], ["US", 2345678.1], ["APAC", 410000]]


@pytest.mark.parametrize(
    ("result", "answer", "right", "wrong"),
    [
        ("commit 9fceb02d0ae598e95dc970b74767f19372d61af8", "It came with {}.", "9fceb02", "9fceb03"),
        ("v20.11.1", "You run {}.", "20.11.1", "20.11.2"),
        ({"month": "2025-01"}, "It peaked in {}.", "January 2025", "March 2025"),
        ("open(path)", "Use {} here.", "UTF-8", "UTF-81"),
        ({"peak": "2025-03-31"}, "They rose in {}.", "Q1", "Q2"),
        (SALES, "EU has {} of it.", "30.9%", "32.9%"),
        (SALES, "That makes {}.", "3,990,245.99", "3,990,345.99"),
        ([{"n": 1200}, {"n": 1500}, {"n": 1710}], "The average is {}.", "1,470", "1,480"),
    ],
)
def test_what_coding_and_data_agents_derive_is_supported(result, answer, right, wrong):
    assert marked(result, answer.format(right)) == []
    assert marked(result, answer.format(wrong)) == [wrong]
