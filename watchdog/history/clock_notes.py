"""Tells the model the time, once a clock that is held steady has fallen far behind."""

from ..messages import Message
from ..prompts import CLOCK_HAS_MOVED
from ..transcript.clock import HeldClock, last_time_in, minutes_between
from .history import History

LARGE_CHANGE = 30
"""In minutes."""


def with_the_time(history: History, clock: HeldClock) -> History:
    """Add the agent's time to the newest message, if it is far from the last time that the model can read."""
    newest = len(history.messages) - 1
    known = _last_time_told(history) or clock.held
    if history.messages[newest].role == "assistant" or minutes_between(known, clock.current) < LARGE_CHANGE:
        return history
    note = CLOCK_HAS_MOVED.format(held=clock.held, current=clock.current)
    return history.with_edit("clock", newest, Message("user", note))


def _last_time_told(history: History) -> str | None:
    """Return the time in the newest note that no compaction or cut has hidden."""
    for at in sorted(history.edits, reverse=True):
        for edit in reversed(history.edits[at]):
            if edit.kind == "clock" and at >= history.start and edit.text in history.shown(at).text:
                return last_time_in(edit.text)
    return None
