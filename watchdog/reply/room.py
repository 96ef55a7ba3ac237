"""Whether a reply has, or had, enough room in the window."""

from typing import NamedTuple

from ..messages import Message, Prompt, least_size_of
from ..meter import Usage

AMPLE_ROOM = 8192


class OutputLimits(NamedTuple):
    """The limits on a reply's tokens."""

    sent: int | None
    asked: int | None
    """The agent's own limit for this request."""
    highest: int
    """The highest that the agent has asked for in this conversation."""


def may_cut_a_call(window: int, used: int) -> bool:
    """Return whether so little room is left that the end of the window could fall inside a call."""
    return used > window / 4 and window - used < max(window / 2, AMPLE_ROOM)


def ran_into_the_window(usage: Usage, window: int, limits: OutputLimits, *, stopped_short: bool) -> bool:
    """Return whether the reply ended for lack of room, and not of itself or at a limit that the agent chose."""
    context = usage.context or 0
    if limits.sent and (usage.output or 0) >= limits.sent:
        return limits.sent != limits.asked and limits.sent < limits.highest
    if stopped_short:
        return context >= window * 0.98
    return abs(context - window) <= 1  # llama.cpp's Responses API calls every reply complete


def looks_truncated(prompt: Prompt, view: list[Message], reported: int | None, window: int) -> bool:
    """Return whether the server read exactly its window, or far less than a prompt that probably overflowed."""
    modest = (prompt.opening_size + least_size_of(view)) / 4
    if reported is None or reported > window:
        return False
    return reported >= window - 1 or (window < modest * 1.25 and reported < modest * 0.6)
