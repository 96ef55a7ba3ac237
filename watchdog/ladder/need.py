"""What a request needs of the ladder, and what a rung offers in return."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Literal

from ..history.history import History
from ..model import Model
from ..state import State
from ..window import Window

Method = Literal["reasoning", "fold", "drop", "summary", "digest", "shorten"]
"""The method says how a compaction was made."""


@dataclass(frozen=True)
class Need:
    """This is all that the ladder knows of a request, besides its history."""

    window: Window
    state: State = "armed"
    is_manual: bool = False
    """The user or the agent has asked for a summary."""
    focus: str = ""
    may_fold: bool = True
    may_summarise: bool = True
    may_cut: bool = True
    already_sent: int = 0
    """The model has read this many of the messages."""

    def wants_a_compaction(self, used: int) -> bool:
        if self.is_manual or (self.state == "armed" and used >= self.window.compact_from):
            return True
        return self.state != "off" and used > self.window.limit

    def reason(self, used: int) -> str:
        if self.is_manual:
            return "you asked for it"
        fits = used <= self.window.limit
        if self.window.reply_room or (fits and used < self.window.threshold):
            return "a long reply needs the room"
        return "it had reached the threshold" if fits else "the request did not fit"


@dataclass(frozen=True)
class Offer:
    """An offer is a smaller history. The first that comes down to its target is taken, or else the last."""

    history: History
    target: float
    method: Method | None = None
    only_if_enough: bool = False
    """It is not taken if it misses its target."""
    is_a_piece: bool = False
    """It is stored at once, so that its summary is not lost, and the rung goes on."""


Rung = Callable[[History, Need, Model], AsyncIterator[Offer]]
