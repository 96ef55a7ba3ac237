"""What a request needs of the ladder, and what a rung offers in return."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Literal

from ..history.history import History
from ..history.loops import Loop
from ..model import Model
from ..state import State
from ..window import Window

Method = Literal["loop", "reasoning", "fold", "drop", "summary", "digest", "shorten"]
"""How a compaction was made."""


@dataclass(frozen=True)
class Need:
    """All that the ladder knows of a request, besides its history."""

    window: Window
    state: State = "armed"
    is_manual: bool = False
    """Whether the user or the agent has asked for a summary."""
    focus: str = ""
    may_fold: bool = True
    may_summarise: bool = True
    may_cut: bool = True
    already_sent: int = 0
    """The number of messages that the model has read."""
    loop: Loop | None = None
    """The loop of calls that the model is in."""
    must_hide_repeats: bool = False

    def wants_a_compaction(self, used: int) -> bool:
        if self.is_manual or (self.state == "armed" and used >= self.window.compact_from):
            return True
        return self.state != "off" and used > self.window.limit

    def reason(self, used: int) -> str:
        if self.is_manual:
            return "you asked for it"
        if self.must_hide_repeats and not self.wants_a_compaction(used):
            return "the model kept repeating them"
        fits = used <= self.window.limit
        if self.window.reply_room or (fits and used < self.window.threshold):
            return "a long reply needs the room"
        return "it had reached the threshold" if fits else "the request did not fit"


@dataclass(frozen=True)
class Offer:
    """A smaller history. The ladder takes a rung's first offer that meets its target, or else the last."""

    history: History
    target: float
    method: Method | None = None
    only_if_enough: bool = False
    """Whether to pass it over if it misses its target."""
    is_a_batch: bool = False
    """Whether it is one batch of a summary. That is stored at once, so that it is not lost, and the rung goes on."""


Rung = Callable[[History, Need, Model], AsyncIterator[Offer]]
