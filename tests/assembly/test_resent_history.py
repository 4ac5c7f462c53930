"""A long history that is sent again gives the same turns, whatever was read before it."""

import json

from tests.support.spans import asks, says, shown, user
from tracegrade.assembly.conversation import read_turn_input
from tracegrade.assembly.dialects.messages import read_standard_transcript, read_transcript


def conversation(turns, fee=80):
    for number in range(turns):
        yield from (user(f"Fee {number}? " + "Please. " * 200), asks((f"c{number}", "get_fee", {"n": number})))
        yield from (shown(f"c{number}", {"fee": fee}), says("Here."))
    yield user("And now?")


def test_a_continued_or_edited_history_is_read_as_if_for_the_first_time():
    for turns, fee in ((12, 80), (13, 80), (13, 80), (15, 81), (14, 80), (16, 80)):
        sent = list(conversation(turns, fee))
        for text in (json.dumps(sent[:-1]), json.dumps(sent), json.dumps([*sent, says("Cut")])[:-9]):
            transcript = read_standard_transcript(text, "user")
            assert transcript == read_transcript(text, "user")
            history = read_turn_input(transcript, ()).history[:turns]
            assert {each.tool_calls[0].result["fee"] for each in history} == {fee}
            transcript.messages[0].text = transcript.messages[1].requests[0].name = "changed by a dialect"


def test_resent_turns_are_built_once():
    first, second = (read_turn_input(read_transcript(json.dumps(list(conversation(n))), "user"), ()) for n in (9, 10))
    assert all(old is new for old, new in zip(first.history, second.history[:9], strict=True))
