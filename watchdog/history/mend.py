"""Puts right what a strict chat template, or the server, would refuse.

Each mend depends only on the messages around it, so a history that grows is mended the same way every time.
"""

import json
import re
from collections.abc import Set
from dataclasses import replace
from enum import StrEnum
from itertools import groupby

from ..messages import Call, Message, digest, memoised, once_per_message
from ..prompts import IMAGE_FOLLOWS, IMAGE_OF_A_RESULT, NO_FIRST_TURN, NO_RESULT, STRAY_RESULT, USER_THEN_WROTE
from .refused import JOIN_WORDS, MOVE_IMAGES, OWN_IDS, PLAIN_FORM, ExtraMend, has_a_shared_id, without_what_is_refused


class Fault(StrEnum):
    """What was wrong with a view. The value is how the log names it."""

    REPEATED_ROLE = "turns of one role in a row"
    LATE_SYSTEM_MESSAGE = "a system message that is not first"
    INVALID_ARGUMENTS = "arguments that are not JSON"
    MISSING_RESULT = "a call without a result"
    STRAY_RESULT = "a result without a call"
    SHARED_ID = "calls that share an id"
    NO_FIRST_USER_TURN = "no opening user turn"
    IMAGE_IN_RESULT = "an image in a result"
    USER_TURN_AFTER_RESULT = "a user turn straight after a result"
    HALF_A_CHARACTER = "half of a character"
    UNKNOWN_FIELDS = "fields that the server does not know"
    REFUSED_ATTACHMENT = "an attachment"
    REFUSED_TEXT = "a text"


ID_LENGTH = 9
"""Mistral's templates take no other."""
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def mend(view: list[Message], extra: Set[ExtraMend] = frozenset()) -> tuple[list[Message], set[Fault]]:
    """Return the view as the server can take it, and what was wrong with it."""
    faults: set[Fault] = set()
    view = [message for message in view if not _is_emptied(message)]
    if extra:
        view = [_with_extra_mends(message, extra, faults) for message in view]
    view = [_with_whole_characters(message, faults) if _has_half_a_character(message) else message for message in view]
    view = [_with_valid_arguments(message, faults) if message.calls else message for message in view]
    view = _with_results_after_their_calls(view, faults)
    view = [_as_user_turn(message, faults) if message.role == "system" else message for message in view]
    if not view or view[0].role != "user":
        faults.add(Fault.NO_FIRST_USER_TURN)
        view.insert(0, Message("user", NO_FIRST_TURN))
    if OWN_IDS in extra:
        view = _with_an_id_for_each_call(view, faults)
    if MOVE_IMAGES in extra:
        view = _with_images_after_the_results(view, faults)
    view = _with_runs_joined(view, faults)
    if JOIN_WORDS in extra:
        view = _with_words_joined_to_results(view, faults)
    return view, faults


def _with_extra_mends(message: Message, extra: Set[ExtraMend], faults: set[Fault]) -> Message:
    taken = without_what_is_refused(message, extra)
    if taken is not message:
        faults.add(Fault.REFUSED_ATTACHMENT if len(taken.media) < len(message.media) else Fault.REFUSED_TEXT)
    if PLAIN_FORM in extra:
        faults.add(Fault.UNKNOWN_FIELDS)
        return replace(taken, source=None, edited=True)
    return taken


def _is_emptied(message: Message) -> bool:
    """Return whether this is a reply that lcs ended, and of which nothing was the model's own."""
    return message.edited and message.role == "assistant" and not (message.text or message.reasoning or message.calls)


def with_whole_characters(text: str) -> str:
    """Replace each lone surrogate. An agent in JavaScript can cut an emoji in two, and no server takes half."""
    return text if text.isascii() else _HALF_A_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text)


@once_per_message
def _has_half_a_character(message: Message) -> bool:
    texts = [message.text, message.reasoning, *map(_unescaped_arguments, message.calls)]
    return any(not text.isascii() and _HALF_A_CHARACTER.search(text) for text in texts)


def _unescaped_arguments(call: Call) -> str:
    """Return the arguments with escaped surrogates decoded, as the server decodes them too."""
    has_an_escape = "\\ud" in call.arguments or "\\uD" in call.arguments
    return json.dumps(call.parsed(), ensure_ascii=False) if has_an_escape else call.arguments


def _with_whole_characters(message: Message, faults: set[Fault]) -> Message:
    faults.add(Fault.HALF_A_CHARACTER)
    calls = tuple(call._replace(arguments=with_whole_characters(_unescaped_arguments(call))) for call in message.calls)
    text = with_whole_characters(message.text)
    return replace(message, text=text, reasoning=with_whole_characters(message.reasoning), calls=calls, edited=True)


def _with_images_after_the_results(view: list[Message], faults: set[Fault]) -> list[Message]:
    ordered: list[Message] = []
    for is_a_result, run in groupby(view, lambda message: message.role == "tool"):
        moved: list[Message] = []
        for message in run:
            if is_a_result and message.media:
                faults.add(Fault.IMAGE_IN_RESULT)
                moved.append(Message("user", IMAGE_OF_A_RESULT, media=message.media))
                message = replace(message, text=f"{message.text}\n{IMAGE_FOLLOWS}".strip(), media=(), edited=True)
            ordered.append(message)
        ordered += moved
    return ordered


def _with_words_joined_to_results(view: list[Message], faults: set[Fault]) -> list[Message]:
    """Join a user turn to the result before it. Some templates want a reply between, and we must not invent one."""
    joined: list[Message] = []
    for message in view:
        if message.role == "user" and joined and joined[-1].role == "tool":
            faults.add(Fault.USER_TURN_AFTER_RESULT)
            result = joined.pop()
            text = f"{result.text}\n\n{USER_THEN_WROTE}\n{message.text}"
            joined.append(replace(result, text=text, media=result.media + message.media, edited=True))
        else:
            joined.append(message)
    return joined


def _with_valid_arguments(reply: Message, faults: set[Fault]) -> Message:
    calls = memoised(reply.memo, _valid_call, lambda: tuple(map(_valid_call, reply.calls)))
    if calls == reply.calls:
        return reply
    faults.add(Fault.INVALID_ARGUMENTS)
    return replace(reply, calls=calls, edited=True)


def _valid_call(call: Call) -> Call:
    try:
        if isinstance(json.loads(call.arguments), dict):
            return call
    except (ValueError, RecursionError):
        pass
    arguments = {"invalid_arguments": call.arguments} if call.arguments.strip() else {}
    return call._replace(arguments=json.dumps(arguments, ensure_ascii=False))


def _with_results_after_their_calls(view: list[Message], faults: set[Fault]) -> list[Message]:
    ordered: list[Message] = []
    without_a_result: list[str] = []
    waiting: list[Message] = []  # what came between a call and its result

    def close_the_exchange() -> None:
        if without_a_result:
            faults.add(Fault.MISSING_RESULT)
        ordered.extend(Message("tool", NO_RESULT, call_id=call_id) for call_id in without_a_result)
        ordered.extend(waiting)
        waiting.clear()

    for message in view:
        if message.role == "assistant":
            close_the_exchange()
            ordered.append(message)
            without_a_result = [call.id for call in message.calls]
        elif message.role != "tool":
            waiting.append(message)
        elif message.call_id in without_a_result:
            if waiting:
                faults.add(Fault.MISSING_RESULT)
            without_a_result.remove(message.call_id)
            ordered.append(message)
        else:
            faults.add(Fault.STRAY_RESULT)
            waiting.append(Message("user", STRAY_RESULT + message.text, media=message.media))
    close_the_exchange()
    return ordered


def _with_an_id_for_each_call(view: list[Message], faults: set[Fault]) -> list[Message]:
    """Give new ids to the calls of each reply in which two share one. Their results take them in order."""
    renamed = []
    new_ids: dict[str, list[str]] = {}
    for message in view:
        if has_a_shared_id(message):
            faults.add(Fault.SHARED_ID)
            calls = []
            for position, call in enumerate(message.calls):
                calls.append(call._replace(id=digest(call.id, position)[:ID_LENGTH]))
                new_ids.setdefault(call.id, []).append(calls[-1].id)
            message = replace(message, calls=tuple(calls), source=None, edited=True)
        elif message.role == "tool" and new_ids.get(message.call_id):
            message = replace(message, call_id=new_ids[message.call_id].pop(0), source=None, edited=True)
        renamed.append(message)
    return renamed


def _as_user_turn(message: Message, faults: set[Fault]) -> Message:
    faults.add(Fault.LATE_SYSTEM_MESSAGE)
    return Message("user", message.text, media=message.media)


def _with_runs_joined(view: list[Message], faults: set[Fault]) -> list[Message]:
    runs: list[list[Message]] = []
    for message in view:
        if runs and message.role == runs[-1][0].role != "tool":
            runs[-1].append(message)
        else:
            runs.append([message])
    if len(runs) < len(view):
        faults.add(Fault.REPEATED_ROLE)
    return [run[0] if len(run) == 1 else _joined(run) for run in runs]


def _joined(run: list[Message]) -> Message:
    """Join messages of one role. Only the last of several replies can have calls, since results would follow them."""
    return replace(
        run[-1] if run[0].role == "assistant" else run[0],
        text="\n\n".join(message.text for message in run if message.text),
        media=tuple(part for message in run for part in message.media),
        edited=True,
    )
