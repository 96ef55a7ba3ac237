"""One request on its way down the ladder."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from .compaction import Plan, plan
from .handover import Brief
from .history import History
from .model import Model
from .prompts import RECALL_HINT
from .state import State
from .window import Window

Method = Literal["drop", "summary", "digest", "shorten"]
"""How a compaction was made."""


class Journal(Protocol):
    """Stores each change before it is used, and tells the user."""

    def keep(self, before: History, after: History, *, counts_as_compaction: bool) -> None: ...

    def compacted(self, method: Method, reason: str, before: int, after: int) -> None: ...

    def summary_failed(self, why: str) -> None: ...


@dataclass(frozen=True)
class Wishes:
    """What the settings and the user's commands ask for."""

    guard: bool = True
    drop_first: bool = True
    manual: bool = False
    """`lcs compact` asked for a summary."""
    focus: str = ""
    may_summarise: bool = True


@dataclass
class Fitting:
    history: History
    window: Window
    state: State
    brief: Brief
    wishes: Wishes
    model: Model
    journal: Journal
    already_sent: int = 0
    """How many of the messages were in the last request."""
    used: int = 0
    """The tokens of the request, with `history` as it is now."""
    gain: int | None = None
    """The tokens that a compaction freed, or could free by the next turn. None if none was considered."""
    methods: list[Method] = field(default_factory=list)
    summary_failed: bool = False
    _plan: tuple[History, Plan] | None = None

    @property
    def fits(self) -> bool:
        return self.used <= self.window.limit

    @property
    def is_due(self) -> bool:
        """Whether the watchdog wants a compaction of its own accord."""
        if self.state == "armed" and self.used >= self.window.compact_from:
            return True
        return self.state != "off" and not self.fits

    @property
    def _reason_to_compact(self) -> str:
        if self.wishes.manual:
            return "you asked for it"
        if self.window.reply_room or (self.fits and self.used < self.window.threshold):
            return "a long reply needs the room"
        return "it had reached the threshold" if self.fits else "the request did not fit"

    @property
    def recall_hint(self) -> str:
        return RECALL_HINT if self.brief.can_recall else ""

    async def size_of(self, history: History) -> int:
        return await self.model.count(history.view())

    async def plan(self) -> Plan:
        if self._plan is None or self._plan[0] is not self.history:
            self._plan = self.history, await plan(self.history, self.used, self.brief, self.window, self.model)
        return self._plan[1]

    async def adopt(self, history: History, method: Method | None = None) -> None:
        """Go on with this history. A change to what the model has already read is a compaction."""
        if history is self.history:
            return
        edited = [at for at, _ in history.edits_since(self.history)]
        if method is None and any(at < self.already_sent for at in edited):
            method = "shorten"
        self.journal.keep(self.history, history, counts_as_compaction=method is not None and not self.methods)
        reason = self._reason_to_compact
        before, self.used, self.history = self.used, await self.size_of(history), history
        if method:
            self.methods.append(method)
            self.journal.compacted(method, reason, before, self.used)
