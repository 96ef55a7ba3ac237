"""The journal, which writes a conversation's log and tells the user what is going on."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..store import Store
from ..store.events import Event, EventKind
from ..store.records import Activity

HEARTBEAT_SECONDS = 0.5
ACTIVITY_LAPSES_SECONDS = 3


@dataclass
class Journal:
    store: Store
    conversation_id: str
    told: set[str]
    """The texts that are told only once, and have been."""
    say: Callable[[str], None]
    warn: Callable[[str], None]

    @property
    def turn_number(self) -> int:
        return self.store.turns(self.conversation_id) + 1

    def event(self, kind: EventKind, text: str, count: int | None = None, seconds: float | None = None) -> Event:
        return Event(self.turn_number, kind, text, count, seconds, time.time())

    def log(self, kind: EventKind, text: str, count: int | None = None, seconds: float | None = None) -> None:
        self.store.add_event(self.conversation_id, self.event(kind, text, count, seconds))

    def notice(self, kind: EventKind, text: str, count: int | None = None, seconds: float | None = None) -> None:
        """Log the text, and show it to the user."""
        self.log(kind, text, count, seconds)
        self.say(text)

    def log_once(self, kind: EventKind, text: str) -> None:
        if text not in self.told:
            self.told.add(text)
            self.log(kind, text)

    def warn_once(self, kind: EventKind, text: str) -> None:
        if text not in self.told:
            self.log_once(kind, text)
            self.warn(text)

    @contextmanager
    def showing(self, activity: Callable[[], str | None], *, at_once: bool = False) -> Iterator[None]:
        """Keep an activity on the line while the block runs."""
        shown: str | None = None

        def show(text: str | None) -> None:
            nonlocal shown
            if text or shown:
                self.store.set_activity(self.conversation_id, Activity(text, time.time() + ACTIVITY_LAPSES_SECONDS))
            shown = text

        async def heartbeat() -> None:
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                show(activity())

        if at_once:
            show(activity())
        beating = asyncio.create_task(heartbeat())
        try:
            yield
        finally:
            beating.cancel()
            show(None)
