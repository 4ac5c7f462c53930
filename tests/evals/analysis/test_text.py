import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracegrade_evals import Analysis, Invocation, ToolCall
from tracegrade_evals.analysis.evidence import evidence_text
from tracegrade_evals.analysis.text.flatten import flatten
from tracegrade_evals.analysis.text.passages import sentence_spans
from tracegrade_evals.analysis.text.words import plain_digits, words

any_text = st.text(st.characters(codec=None, exclude_categories=()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't_stop, Café!", ["don", "t", "stop", "cafe"]),
        ("Привет, МИР", ["привет", "мир"]),
        ("订单A12已发货。", ["订", "单", "a12", "已", "发", "货"]),
        ("주문 A12입니다", ["주문", "a12", "입니다"]),
        ("नमस्ते दुनिया।", ["नमस्ते", "दुनिया"]),
        ("Łódź mayıs ٤٢ ＡＢ", ["łodz", "mayıs", "42", "ab"]),
        ("zero\u200bwidth \ud800", ["zerowidth"]),
    ],
)
def test_words_are_found_in_any_script(text, expected):
    assert words(text) == expected


def test_a_word_is_the_same_among_few_other_letters_and_among_many():
    letters = [chr(code) for code in range(0xC0, 0x250)]
    assert words(" ".join(letters)) == [word for letter in letters for word in words(letter)]


@given(any_text)
def test_plain_digits_keeps_every_offset(text):
    plain = plain_digits(text)
    assert len(plain) == len(text)
    assert all(char.isascii() for char in plain if char.isdecimal())


def test_flatten_keeps_order_and_parses_json_in_strings():
    inner = json.dumps({"city": "Zürich\nWest", "n": [1, 2.5, None]})
    assert flatten({"body": inner, "cut": '{"a": 1'}) == 'body\ncity\nZürich\nWest\nn\n1\n2.5\ncut\n{"a": 1'


def test_flatten_takes_any_depth():
    value = "core"
    for _ in range(5000):
        value = [value]
    assert flatten(value) == "core"
    assert flatten("[" * 5000) == "[" * 5000


def test_evidence_leaves_out_what_the_agent_wrote():
    call = ToolCall("find", {"query": "argument"}, {"found": "result"})
    turn = Invocation(user_text="question", final_response="answer", context=("document",), tool_calls=(call,))
    assert evidence_text(Analysis(turn)) == "question\ndocument\nfound\nresult"


def test_sentences_end_at_stops_but_not_at_titles_decimals_or_list_numbers():
    text = "Dr. Lee paid $3.50. Really?\n1. Yes\n好的。谢谢"
    expected = ["Dr. Lee paid $3.50.", "Really?", "1. Yes", "好的。", "谢谢"]
    assert [text[start:end] for start, end in sentence_spans(text)] == expected


@given(st.text('ab1 .!?\n。"') | any_text)
def test_sentences_cover_all_but_the_space(text):
    assert "".join("".join(text[start:end] for start, end in sentence_spans(text)).split()) == "".join(text.split())
