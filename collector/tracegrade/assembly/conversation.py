"""Finds the user's message, and the turns before it, in what the first model call was sent."""

from __future__ import annotations

from collections.abc import Container

from msgspec import Struct

from tracegrade.assembly.dialects.model import ChatMessage, Transcript
from tracegrade.assembly.trajectory import ToolReplies, requested_arguments
from tracegrade.store.record import size_of
from tracegrade_evals.invocation import Attachment, Need, ToolCall, Turn

_MIN_TURNS_TO_CACHE = 8
_MAX_CACHED_BYTES = 1 << 20


class _BuiltTurns:
    """The turns built from the latest long histories. Reusing a turn also reuses what evaluators found in it."""

    def __init__(self) -> None:
        self._turns: dict[object, tuple[list[ChatMessage], Turn]] = {}
        self._bytes = 0

    def turn(self, messages: list[ChatMessage]) -> Turn:
        requests = messages[1].requests if len(messages) > 1 else ()
        key = messages[0].text, messages[-1].text, requests[0].id if requests else None
        if (known := self._turns.get(key)) and known[0] == messages:
            return known[1]
        turn = _turn(messages, False)
        if (size := size_of(turn)) <= _MAX_CACHED_BYTES // 8:
            self._bytes += size
            if self._bytes > _MAX_CACHED_BYTES:
                self._turns, self._bytes = {}, size
            self._turns[key] = messages, turn
        return turn


_built = _BuiltTurns()


class TurnInput(Struct):
    """What an invocation started from: the user's message, what came with it, and the earlier turns."""

    user_text: str | None = None
    context: tuple[str, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    history: tuple[Turn, ...] = ()
    user_text_truncated: bool = False
    history_complete: bool = False


def read_turn_input(transcript: Transcript | None, own_calls: tuple[ToolCall, ...]) -> TurnInput:
    """Split a model's input into the current turn and the history. `own_calls` are kept out of the history."""
    if transcript is None:
        return TurnInput()
    if len(transcript.messages) == 1 and not (transcript.truncated or transcript.continued):
        only = transcript.messages[0]
        if only.role == "user" and only.text and not (only.replies or only.withheld):  # a first turn, the usual case
            return TurnInput(only.text, attachments=only.attachments, history_complete=True)
    preamble, *turns = _split_turns(transcript.messages)
    current = turns.pop() if _ends_in_current(turns, transcript) else []
    if len(turns) >= _MIN_TURNS_TO_CACHE and not transcript.truncated:
        history = list(map(_built.turn, turns))
    else:
        history = [_turn(each, transcript.truncated and not current and each is turns[-1]) for each in turns]
    windowed = any(message.role != "system" for message in preamble)
    if any(map(_is_answer, preamble)):
        history.insert(0, _turn(preamble, False))
        preamble = []
    if any(message.requests for message in current):
        # The turn began before this invocation did, as when it resumes after an approval.
        own_ids = {call.id for call in own_calls if call.id}
        begun = _turn(current, False, own_ids)
        if begun.tool_calls:
            history.append(begun)
    user_text, context, attachments = _user_side(current)
    summaries = [message.text for message in preamble if message.text and message.role != "system"]
    gaps = transcript.truncated or transcript.continued or windowed or any(m.withheld for m in transcript.messages)
    # Calls that a framework relays as prose are in no turn's list.
    relayed = any(message.role == "context" for messages in turns for message in messages)
    return TurnInput(
        user_text, (*summaries, *context), attachments, tuple(history), transcript.truncated, not (gaps or relayed)
    )


def user_text_in(transcript: Transcript | None) -> str | None:
    """Return the `user_text` that `read_turn_input` would, without building the history."""
    turns = _split_turns(transcript.messages)[1:] if transcript else []
    return _user_side(turns[-1])[0] if transcript and _ends_in_current(turns, transcript) else None


def _ends_in_current(turns: list[list[ChatMessage]], transcript: Transcript) -> bool:
    # A truncated input has lost its end, so a user message that was answered is not the current one.
    return bool(turns) and not (transcript.truncated and any(map(_is_answer, turns[-1])))


def system_text(transcript: Transcript | None) -> list[str]:
    """Return the instructions that open a model's input."""
    texts = []
    for message in transcript.messages if transcript else ():
        if message.role != "system":
            break
        if message.text:
            texts.append(message.text)
    return texts


def _is_question(message: ChatMessage) -> bool:
    return (
        message.role == "user" and not message.replies and bool(message.text or message.withheld or message.attachments)
    )


def _is_empty_question(message: ChatMessage, before: list[ChatMessage]) -> bool:
    """Recognise a user who sent nothing. After tool results, an empty user message is a framework's filler."""
    return message.role == "user" and message.text == "" and not (message.replies or (before and before[-1].replies))


def _is_answer(message: ChatMessage) -> bool:
    return message.role == "assistant" or bool(message.replies)


def _split_turns(messages: list[ChatMessage]) -> list[list[ChatMessage]]:
    """Return what precedes the first user message, then each turn. User messages in a row open one turn."""
    turns: list[list[ChatMessage]] = [[]]
    answered = True
    for message in messages:
        if message.role != "user":
            answered |= message.role != "system"
        elif _is_question(message) or _is_empty_question(message, turns[-1]):
            if answered:
                turns.append([])
            answered = False
        elif message.text:
            # Text beside tool results: some providers take the user's next words in the same message.
            turns[-1].append(ChatMessage("tool", replies=message.replies))
            turns.append([])
            message, answered = ChatMessage("user", message.text, attachments=message.attachments), False
        else:
            answered = True
        turns[-1].append(message)
    return turns


def _user_side(messages: list[ChatMessage]) -> tuple[str | None, tuple[str, ...], tuple[Attachment, ...]]:
    """Return a turn's user text, the other text that the model was given, and the attachments."""
    question = None
    attachments: tuple[Attachment, ...] = ()
    for message in messages:
        attachments += message.attachments
        if message.role == "user" and (message.text or message.withheld or (message.text == "" and not question)):
            question = message
    context = [m.text for m in messages if m.text and m is not question and m.role != "assistant"]
    return question.text if question else None, tuple(context), attachments


def _turn(messages: list[ChatMessage], truncated: bool, left_out: Container[str | None] = ()) -> Turn:
    """Build an earlier turn from its messages, without the calls whose ids are in `left_out`."""
    if len(messages) == 2 and not truncated:
        asked, reply = messages
        if asked.role == "user" and reply.role == "assistant" and asked.text and reply.text and not reply.requests:
            # A question and its answer, as most of a long history is.
            return Turn(
                user_text=asked.text, final_response=reply.text, attachments=asked.attachments + reply.attachments
            )
    calls = []
    said = []
    final = None
    incomplete = {Need.RESPONSE, Need.TOOL_CALLS, Need.TOOL_RESULTS} if truncated else set()
    replies = ToolReplies([reply for message in messages for reply in message.replies])
    for step, message in enumerate([message for message in messages if message.role == "assistant"]):
        final = None if message.requests else message.text
        if message.text:
            said.append(message.text)
        for request in message.requests:
            arguments, result = requested_arguments(request), replies.take(request.name, request.id)
            if request.id in left_out:
                continue
            if arguments and arguments.truncated:
                incomplete.add(Need.TOOL_ARGS)
            if result and result.truncated:
                incomplete.add(Need.TOOL_RESULTS)
            calls.append(
                ToolCall(
                    request.name,
                    arguments.value if arguments else None,
                    result.value if result else None,
                    error=None,
                    returned_null=result is not None and result.value is None,
                    id=request.id,
                    delegation=request.handoff,
                    step=step,
                )
            )
    user_text, context, attachments = _user_side(messages)
    return Turn(
        user_text=user_text,
        final_response=final,
        interim_responses=tuple(said[:-1] if final else said),
        tool_calls=tuple(calls),
        context=context,
        attachments=attachments,
        incomplete=frozenset(incomplete),
    )
