"""The watchdog's state machine. No other file changes its state.

armed    it compacts when a request reaches the threshold
paused   a compaction would not free 5 points, so it compacts only a request that does not fit
off      only the meter, the read-guard and `lcs compact` work
"""

from dataclasses import dataclass
from typing import Literal

from .window import Window

State = Literal["armed", "paused", "off"]
Event = Literal["switched off", "switched on", "cleared", "usage fell", "no room to gain", "room gained by hand"]

_TRANSITIONS: dict[tuple[State, Event], State] = {
    ("armed", "switched off"): "off",
    ("paused", "switched off"): "off",
    ("off", "switched on"): "armed",
    ("armed", "no room to gain"): "paused",
    ("paused", "usage fell"): "armed",
    ("paused", "cleared"): "armed",
    ("paused", "room gained by hand"): "armed",
}


def after(state: State, event: Event | None) -> State:
    return _TRANSITIONS.get((state, event), state) if event else state


@dataclass(frozen=True)
class Outcome:
    """How the fitting of one request ended."""

    used: int
    gain: int | None = None
    """The tokens that a compaction freed, or could free by the next turn. None if none was considered."""
    manual: bool = False


def event_of(outcome: Outcome, window: Window) -> Event | None:
    if outcome.used < window.rearm_below:
        return "usage fell"
    if outcome.gain is None:
        return None
    if outcome.gain >= window.five_points:
        return "room gained by hand" if outcome.manual else None
    return "no room to gain"


def is_quiet(state: State, most_tokens: int, window: Window) -> bool:
    """Whether a request of at most this size needs no decision, and so no counting."""
    return most_tokens <= window.limit and most_tokens < (
        window.rearm_below if state == "paused" else window.compact_from
    )
