"""The watchdog's state machine. No other file changes its state.

armed    it compacts when a request reaches the threshold
paused   a compaction would not free 5 points, so it compacts only a request that does not fit
off      only the meter, the read-guard and `lcs compact` work
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from .window import Window

State = Literal["armed", "paused", "off"]


class Trigger(Enum):
    SWITCHED_OFF = auto()
    SWITCHED_ON = auto()
    CLEARED = auto()
    USAGE_FELL = auto()
    NO_ROOM_TO_GAIN = auto()
    ROOM_GAINED_BY_HAND = auto()


_TRANSITIONS: dict[Trigger, dict[State, State]] = {
    Trigger.SWITCHED_OFF: {"armed": "off", "paused": "off"},
    Trigger.SWITCHED_ON: {"off": "armed"},
    Trigger.CLEARED: {"armed": "armed", "paused": "armed", "off": "off"},
    Trigger.USAGE_FELL: {"paused": "armed"},
    Trigger.NO_ROOM_TO_GAIN: {"armed": "paused"},
    Trigger.ROOM_GAINED_BY_HAND: {"paused": "armed"},
}


class UnknownTransition(Exception):
    """A trigger came in a state in which it cannot happen. That is a fault of ours."""


def after(state: State, trigger: Trigger) -> State:
    if state not in _TRANSITIONS[trigger]:
        raise UnknownTransition(f"{trigger.name} cannot happen while the watchdog is {state}")
    return _TRANSITIONS[trigger][state]


@dataclass(frozen=True)
class Outcome:
    """How the fitting of one request ended. Sizes are in tokens."""

    used: int
    gain: int | None = None
    """What a compaction freed, or could free by the next turn; None if none was considered."""
    manual: bool = False


def trigger_of(state: State, outcome: Outcome, window: Window) -> Trigger | None:
    """Return the trigger that follows from an outcome, or None if the state stays as it is."""
    has_fallen = outcome.used < window.rearm_below
    if state == "paused" and has_fallen:
        return Trigger.USAGE_FELL
    if has_fallen or outcome.gain is None:
        return None
    if state == "paused" and outcome.manual and outcome.gain >= window.least_gain:
        return Trigger.ROOM_GAINED_BY_HAND
    if state == "armed" and outcome.gain < window.least_gain:
        return Trigger.NO_ROOM_TO_GAIN
    return None


def trigger_of_the_setting(state: State, window: Window) -> Trigger | None:
    """Return the trigger that brings the state into line with the user's setting, if it is not."""
    if window.compact_at is None:
        return None if state == "off" else Trigger.SWITCHED_OFF
    return Trigger.SWITCHED_ON if state == "off" else None


def is_quiet(state: State, most_tokens: int, window: Window) -> bool:
    """Return whether a request of at most this size needs no decision, and so no counting."""
    decides_from = window.rearm_below if state == "paused" else window.compact_from
    return most_tokens <= window.limit and most_tokens < decides_from
