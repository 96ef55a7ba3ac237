"""Puts right what a strict chat template, or the server, would refuse.

Each mend depends only on the messages around it, so a history that grows is mended the same way every time.
"""

import json
from dataclasses import replace
from typing import Literal

from .messages import Call, Message
from .prompts import NO_OPENING, NO_RESULT, STRAY_RESULT

Fault = Literal[
    "turns of one role in a row",
    "a system message that is not first",
    "arguments that are not JSON",
    "a call without a result",
    "a result without a call",
    "no opening user turn",
]


def mend(view: list[Message]) -> tuple[list[Message], set[Fault]]:
    """The view as the server can take it, and what was wrong with it."""
    faults: set[Fault] = set()
    view = [_with_valid_arguments(message, faults) if message.calls else message for message in view]
    view = _with_results_after_their_calls(view, faults)
    view = [_as_user_turn(message, faults) if message.role == "system" else message for message in view]
    if not view or view[0].role != "user":
        faults.add("no opening user turn")
        view.insert(0, Message("user", NO_OPENING))
    return _with_runs_joined(view, faults), faults


def _with_valid_arguments(reply: Message, faults: set[Fault]) -> Message:
    calls = tuple(map(_valid_call, reply.calls))
    if calls == reply.calls:
        return reply
    faults.add("arguments that are not JSON")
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
    unanswered: list[str] = []
    waiting: list[Message] = []  # what came between a call and its result

    def close_the_exchange() -> None:
        if unanswered:
            faults.add("a call without a result")
        ordered.extend(Message("tool", NO_RESULT, call_id=call_id) for call_id in unanswered)
        ordered.extend(waiting)
        waiting.clear()

    for message in view:
        if message.role == "assistant":
            close_the_exchange()
            ordered.append(message)
            unanswered = [call.id for call in message.calls]
        elif message.role != "tool":
            waiting.append(message)
        elif message.call_id in unanswered:
            if waiting:
                faults.add("a call without a result")
            unanswered.remove(message.call_id)
            ordered.append(message)
        else:
            faults.add("a result without a call")
            waiting.append(Message("user", STRAY_RESULT + message.text, media=message.media))
    close_the_exchange()
    return ordered


def _as_user_turn(message: Message, faults: set[Fault]) -> Message:
    faults.add("a system message that is not first")
    return Message("user", message.text, media=message.media)


def _with_runs_joined(view: list[Message], faults: set[Fault]) -> list[Message]:
    runs: list[list[Message]] = []
    for message in view:
        if runs and message.role == runs[-1][0].role != "tool":
            runs[-1].append(message)
        else:
            runs.append([message])
    if len(runs) < len(view):
        faults.add("turns of one role in a row")
    return [run[0] if len(run) == 1 else _joined(run) for run in runs]


def _joined(run: list[Message]) -> Message:
    """Only the last of several replies can have calls, since results would follow them."""
    return replace(
        run[-1] if run[0].role == "assistant" else run[0],
        text="\n\n".join(message.text for message in run if message.text),
        media=tuple(part for message in run for part in message.media),
        edited=True,
    )
