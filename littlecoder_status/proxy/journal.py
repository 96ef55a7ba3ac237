"""Writes what happens to one conversation into the store, and tells the user."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..status import COMPACTING, PAUSE_REMEDY
from ..store.records import Conversation, Event, Response, ResponseKind
from ..text import excerpt, tokens
from ..watchdog.files import file_use
from ..watchdog.history import History
from ..watchdog.meter import Usage
from ..watchdog.policy import State
from ..watchdog.window import Window
from .context import Context

HEARTBEAT_SECONDS = 0.5
ACTIVITY_LAPSES_SECONDS = 3


class Journal:
    def __init__(self, context: Context, conversation: Conversation) -> None:
        self._context, self._store = context, context.store
        self.conversation = conversation

    @property
    def turn(self) -> int:
        return self.conversation.turns + 1

    def refresh(self) -> Conversation:
        """Take up what commands and other requests have written meanwhile."""
        self.conversation = self._store.get(self.conversation.id) or self.conversation
        return self.conversation

    def update(self, **values: Any) -> None:
        if changes := {name: value for name, value in values.items() if getattr(self.conversation, name) != value}:
            self._store.update(self.conversation.id, **changes)
            vars(self.conversation).update(changes)

    def notice(self, kind: str, text: str) -> None:
        self._store.add_event(self.conversation.id, Event(self.turn, kind, text))
        self._context.say(text)

    def response(self, kind: ResponseKind, window: Window, usage: Usage, **changes: Any) -> None:
        response = Response(self.turn, kind, window.tokens, window.compact_at, usage)
        self._store.add_response(self.conversation.id, response, **changes)
        if kind == "turn":
            self._context.show(self.refresh())

    def trims(self, before: History, after: History) -> None:
        for at, trim in after.trims.items():
            if trim != before.trims.get(at):
                self._store.add_edit(self.conversation.id, self.turn, trim, counts=at not in before.trims)
                result = after.messages[at]
                calls = [c for c in after.messages[after.last("assistant")].calls if c.id == result.call_id]
                name = next((" ".join([c.name, *(file_use(c) or ())[:1]]) for c in calls), "a tool")
                size = f"{tokens(len(result.text))} characters"
                self.notice("trim", f"Trimmed the result of {excerpt(name, 100)} ({size}): it did not fit the window.")

    def compaction(self, history: History, *, counts: bool) -> None:
        if history.compaction:
            self._store.add_edit(
                self.conversation.id, self.turn, history.compaction, counts=counts, context_tokens=None
            )

    def cleared(self, history: History) -> None:
        self.compaction(history, counts=False)
        self.update(pending=None)
        rearmed = "" if self.conversation.watchdog == "off" else ", and rearmed automatic compaction"
        self.notice("clear", f"Cleared the history before your last message{rearmed}.")

    def state(self, state: State, usage: str) -> None:
        before = self.conversation.watchdog
        self.update(watchdog=state)
        if state == "paused" != before:
            cause = "a compaction cannot free 5 points, as the system prompt, tools and your own messages fill it"
            self.notice("pause", f"Paused automatic compaction at {usage} of the window: {cause}. {PAUSE_REMEDY}")
        elif before == "paused" and state == "armed":
            self.notice("rearm", f"Rearmed automatic compaction at {usage} of the window.")

    @contextmanager
    def showing(self, activity: Callable[[], str | None], *, at_once: bool = False) -> Iterator[None]:
        """Keep an activity on the line while the block runs."""

        def show(text: str | None) -> None:
            self.update(activity=text, activity_until=time.time() + ACTIVITY_LAPSES_SECONDS if text else 0)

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

    @contextmanager
    def compacting(self) -> Iterator[None]:
        with self.showing(lambda: COMPACTING, at_once=True):
            yield
