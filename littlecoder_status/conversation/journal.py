"""The journal writes a conversation's log, and tells the user what is going on."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..store.events import Event, EventKind
from ..store.records import Activity, LastTurn, Response, ResponseKind
from ..watchdog.meter import Usage
from ..watchdog.window import Window
from .occasion import Occasion
from .service import Service

HEARTBEAT_SECONDS = 0.5
ACTIVITY_LAPSES_SECONDS = 3


@dataclass(frozen=True)
class Journal:
    service: Service
    conversation_id: str
    occasion: Occasion

    def event(self, kind: EventKind, text: str, count: int | None = None) -> Event:
        return Event(self._turn_number(), kind, text, count, at=time.time())

    def log(self, kind: EventKind, text: str, count: int | None = None) -> None:
        self.service.store.add_event(self.conversation_id, self.event(kind, text, count))

    def say(self, text: str) -> None:
        """Under `lcs run`, a waiting command and the proxy share a screen, so only the command speaks."""
        if not (self.occasion.has_a_command and self.service.wrapped):
            self.service.say(text)

    def notice(self, kind: EventKind, text: str, count: int | None = None) -> None:
        self.log(kind, text, count)
        self.say(text)

    def log_once(self, kind: EventKind, text: str) -> bool:
        """Say whether the text was new."""
        told = self.service.memory(self.conversation_id).told
        if text in told:
            return False
        told.add(text)
        self.log(kind, text)
        return True

    def warn_once(self, kind: EventKind, text: str) -> None:
        if self.log_once(kind, text):
            self.service.warn(text)

    def refusal(self, in_short: str, text: str) -> None:
        if not self.occasion.stores_edits:
            self.log(EventKind.SIDE_REQUEST, f"A side request failed. {text}")
            return
        self.service.store.set_refusal(self.conversation_id, in_short)
        self.log(EventKind.REFUSAL, text)
        self.service.warn(text)

    def response(
        self, kind: ResponseKind, usage: Usage, seconds: float, window: Window, last_turn: LastTurn | None = None
    ) -> None:
        """Add a response to the totals."""
        response = Response(
            self._turn_number(),
            self.occasion.counts_as or kind,
            window.tokens,
            window.compact_at,
            usage,
            time.time(),
            seconds,
            awaits_tools=last_turn.awaits_tools if last_turn else None,
        )
        self.service.store.add_response(self.conversation_id, response, last_turn)

    @contextmanager
    def showing(self, activity: Callable[[], str | None], *, at_once: bool = False) -> Iterator[None]:
        """Keep an activity on the line while the block runs."""
        shown: str | None = None

        def show(text: str | None) -> None:
            nonlocal shown
            if text or shown:
                until = time.time() + ACTIVITY_LAPSES_SECONDS
                self.service.store.set_activity(self.conversation_id, Activity(text, until))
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

    def _turn_number(self) -> int:
        return self.service.store.turns(self.conversation_id) + 1
