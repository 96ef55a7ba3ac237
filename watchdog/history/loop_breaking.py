"""Breaks a loop of calls: the model is told; the repeats leave its prompt, and it is told again; the turn is ended."""

from .. import prompts
from ..messages import Message
from .history import History
from .loops import Loop

ROUNDS_IN_VIEW = 8
"""When the model reads this many rounds, the repeats are hidden. It copies what it reads."""
LAST_ROUND = 20


def with_an_alarm(history: History, loop: Loop) -> History:
    """Tell the model of the loop, in the newest result of it, unless it reads an alarm about that loop already."""
    in_view = [step.at for step in loop.steps if history.is_in_view(step.at)]
    if any(history.alarm_in(one) and history.alarm_in(one) in history.shown(one).text for one in in_view):
        return history
    template = prompts.REPEATED_CALL if len(loop.calls) == 1 else prompts.REPEATED_CYCLE
    return _told(history, loop, template)


def has_too_many_rounds_in_view(history: History, loop: Loop) -> bool:
    in_view = sum(history.is_in_view(at) for at in _repeated_replies(history, loop))
    replies_in_a_round = max(len(_repeated_replies(history, loop)) / (loop.times - 2), 1)
    return in_view / replies_in_a_round + 2 >= ROUNDS_IN_VIEW


def without_repeats(history: History, loop: Loop) -> History:
    """Hide the rounds between the first and the latest, and tell the model so."""
    transcript = history.transcript
    hidden: dict[int, Message] = {}
    for reply in filter(history.is_in_view, _repeated_replies(history, loop)):
        hidden |= {at: history.messages[at] for at in (reply, *transcript.after(transcript.place(reply).mark))}
    return _told(history.with_edits("repeat", hidden), loop, prompts.REPEATS_HIDDEN) if hidden else history


def must_end(loop: Loop) -> bool:
    return loop.times >= LAST_ROUND and not loop.may_be_a_poll


def with_the_turn_ended(history: History, loop: Loop) -> History:
    """Tell the model, for when the user goes on, that it was not the one who ended the turn."""
    return _told(history, loop, prompts.TURN_ENDED)


def _repeated_replies(history: History, loop: Loop) -> list[int]:
    """Return the index of each reply whose calls are all repeats."""
    transcript = history.transcript

    def reply_of(at: int) -> int:
        return at - transcript.place(at).offset

    repeats = {step.at for step in loop.repeats}
    with_something_new = {reply_of(step.at) for step in loop.steps if step.at not in repeats}
    replies = {reply_of(at) for at in repeats} - with_something_new
    return sorted(reply for reply in replies if reply_of(loop.steps[0].at) < reply < transcript.newest_reply)


def _told(history: History, loop: Loop, template: str) -> History:
    at = loop.steps[-1].at
    alarm = template.format(times=loop.times, calls="; ".join(loop.calls))
    if not history.is_in_view(at) or any(edit.text == alarm for edit in history.edits.get(at, ())):
        return history
    return history.with_edit("alarm", at, history.messages[at].with_text(alarm))
