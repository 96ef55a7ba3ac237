"""Writes what happens to one conversation into the store, and tells the user."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..status import PAUSE_REMEDY
from ..store.records import Activity, Conversation, Event, LastTurn, Response, ResponseKind
from ..text import excerpt, tokens
from ..upstream import Refusal
from ..watchdog import state
from ..watchdog.calls import label
from ..watchdog.history import Edit, History
from ..watchdog.meter import Usage
from ..watchdog.need import Method
from ..watchdog.steps import call_behind
from ..watchdog.window import Window
from .occasion import Occasion
from .service import Service

HEARTBEAT_SECONDS = 0.5
ACTIVITY_LAPSES_SECONDS = 3
_METHODS: dict[Method, str] = {
    "summary": ", with a summary",
    "fold": ", by folding finished tasks into their answers",
    "drop": ", by dropping old outputs",
    "digest": ", without a new summary",
    "shorten": ", by shortening what was large in it",
}


class Superseded(Refusal):
    """Work between two requests has ended too late, as another proxy has served the conversation since."""


class Journal:
    def __init__(self, service: Service, conversation: Conversation, occasion: Occasion) -> None:
        """A side request is counted, and changes nothing else."""
        self._service, self._store = service, service.store
        self.conversation, self.occasion = conversation, occasion
        self._is_side = occasion is Occasion.SIDE
        self.other_tips: list[str] = []
        """Of the branches that left this one before its request came. What it changes is not for them."""
        self.window = Window(1, None)
        """Set once the server has been asked."""
        self.is_estimating: Callable[[], bool] = lambda: False

    @property
    def turn(self) -> int:
        return self.conversation.turns + 1

    def refresh(self) -> Conversation:
        """Take up what commands and other requests have written meanwhile."""
        self.conversation = self._store.get(self.conversation.id) or self.conversation
        return self.conversation

    def log(self, kind: str, text: str, count: int | None = None) -> None:
        self._store.add_event(self.conversation.id, Event(self.turn, kind, text, count, at=time.time()))

    def notice(self, kind: str, text: str, count: int | None = None) -> None:
        self.log(kind, text, count)
        if not (self.occasion is Occasion.COMMAND and self._service.wrapped):  # there the command itself says it
            self._service.say(text)

    def log_once(self, kind: str, text: str) -> bool:
        """Whether it was new."""
        told = self._service.memory(self.conversation.id).told
        if text in told:
            return False
        told.add(text)
        self.log(kind, text)
        return True

    def warn_once(self, kind: str, text: str) -> None:
        if self.log_once(kind, text):
            self._service.warn(text)

    def refusal(self, in_short: str, text: str) -> None:
        if self._is_side:
            self.log("side", f"A side request failed. {text}")
            return
        self._store.set_refusal(self.conversation.id, in_short)
        self.log("refusal", text)
        self._service.warn(text)

    def response(self, kind: ResponseKind, usage: Usage, seconds: float, last_turn: LastTurn | None = None) -> None:
        if self._is_side:
            kind, last_turn = "side", None
        awaits_tools = last_turn.awaits_tools if last_turn else None
        response = Response(
            self.turn, kind, self.window.tokens, self.window.compact_at, usage, time.time(), seconds, awaits_tools
        )
        self._store.add_response(self.conversation.id, response, last_turn)
        if kind == "turn" and self._service.show and not self.conversation.visit.side:
            self._service.show(self.refresh())

    def keep(self, before: History, after: History, *, counts_as_compaction: bool = False) -> None:
        if self._is_side:
            return
        if self.occasion is not Occasion.TURN and self.refresh().visit.run != self._service.run:
            raise Superseded("Another lcs has served this conversation meanwhile.")
        edits = after.edits_since(before)
        handover = after.handover if after.handover != before.handover else None
        trims = len({at for at, edit in edits if edit.kind == "cut" and not before.is_edited(at, "cut")})
        self._service.store.edits.add(
            self.conversation.id,
            self.turn,
            handover,
            [edit for _, edit in edits],
            not_for=self.other_tips,
            compactions=counts_as_compaction,
            trims=trims,
        )
        for at, edit in dict(edits).items():
            self._tell_of(edit, after, at)

    def _tell_of(self, edit: Edit, history: History, at: int) -> None:
        if edit.kind == "drop":
            return  # the compaction is told of as a whole
        message, call = history.messages[at], call_behind(history.transcript, at)
        name = excerpt(label(call, history.transcript.profile), 100) if call else "a tool"
        sizes = f"from {tokens(message.size)} bytes to {tokens(history.shown(at).size)}"
        if edit.kind == "cut":
            self.notice("trim", f"Cut the result of {name} {sizes}: the request did not fit the window.")
        elif edit.kind == "recall":
            where = f"as the result of {name}" if call else "with your question, for a name that was out of view"
            self.notice("recall", f"Recalled hidden text for the model, {where}.")
        elif history.shown(at).size < message.size:  # if not, it only got the note on a shortened reply
            whose = {"words": "your message", "reply": "a reply of the model's", "output": f"the result of {name}"}
            what = whose.get(history.transcript.kind(at), "the agent's instructions")
            self.notice("shorten", f"Shortened {what} {sizes}, keeping both ends: the request did not fit the window.")

    def share(self, count: int) -> str:
        return f"an estimated {self.window.percent(count)}" if self.is_estimating() else self.window.percent(count)

    def compacted(self, method: Method, reason: str, before: int, after: int) -> None:
        shares = f"from {self.share(before)} to {self.share(after)} of the window"
        if self._is_side:
            self.log("side", f"Shortened a side request {shares}.")
        else:
            self.notice("compaction", f"Compacted the history {shares}{_METHODS[method]}: {reason}.", before - after)

    def take(self, event: state.Event | None, usage: str = "") -> None:
        """Pass an event to the watchdog's state machine."""
        before = self.conversation.watchdog
        now = state.after(before, event)
        if now == before or self._is_side:
            return
        self._store.set_state(self.conversation.id, now)
        self.conversation = replace(self.conversation, watchdog=now)
        if now == "paused":
            cause = "a compaction cannot free 5% of it, as the system prompt, tools and your own messages take the room"
            self.notice("pause", f"Paused automatic compaction at {usage} of the window: {cause}. {PAUSE_REMEDY}")
        elif (before, now) == ("paused", "armed"):
            self.notice("rearm", f"Rearmed automatic compaction, as the context is now {usage} of the window.")

    @contextmanager
    def showing(self, activity: Callable[[], str | None], *, at_once: bool = False) -> Iterator[None]:
        """Keep an activity on the line while the block runs."""
        shown: str | None = None

        def show(text: str | None) -> None:
            nonlocal shown
            if text or shown:
                self._store.set_activity(self.conversation.id, Activity(text, time.time() + ACTIVITY_LAPSES_SECONDS))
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
