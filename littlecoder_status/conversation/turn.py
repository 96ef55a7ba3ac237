"""One request of a conversation: identify, replay, fit, mend, forward, record."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ..dialects.base import Reader
from ..dialects.values import MALFORMED, Json
from ..probes.overflow import Overflow
from ..probes.server import Server
from ..store.records import Serving
from ..text import excerpt
from ..upstream import Refusal, choose_window
from ..watchdog.clock import Clocks
from ..watchdog.history import History
from ..watchdog.transcript import Transcript
from ..watchdog.window import Window
from . import idle
from .ahead import watch_of_the_next_request
from .diagnosis import Diagnosis
from .draft import Draft, Request
from .identify import find, identify
from .journal import Journal, SideJournal
from .record import record_turn
from .service import LastExchange, Service
from .watch import Setback, Watch


@dataclass(frozen=True)
class Outgoing:
    body: Json
    extras: Json
    """Options that we add only to hear more from the server. What they bring about is kept from the agent."""
    output_limit: int | None = None


def begin(service: Service, request: Request, on_wait: Callable[[], None]) -> "Turn | None":
    """None if the request is to be forwarded as it came. `on_wait` is called when the agent will have to wait."""
    with service.surviving():
        try:
            draft = Draft.of(request)
        except MALFORMED:
            service.say("Forwarded a request as it came, unmetered: its messages are in a shape that lcs cannot read.")
            return None
        if draft.prompt.messages:
            return Turn(service, draft, on_wait)
    return None


class Turn:
    def __init__(self, service: Service, draft: Draft, on_wait: Callable[[], None]) -> None:
        self.service, self.on_wait = service, on_wait
        self._transcript = Transcript.of(draft.prompt)
        service.database.catch_up()
        self.identity = identify(service, draft, self._transcript)
        conversation = self.identity.conversation
        self.journal = (SideJournal if self.identity.borrows else Journal)(service, conversation)
        if self.identity.reason_is_new:
            self.journal.log("identity", f"Identified a request: {self.identity.reason}.")
        if draft.request.warning:
            self.journal.warn_once("limit", draft.request.warning)
        if not conversation.visit.metered_only:
            draft = _with_steady_clocks(
                service, conversation.id, replace(draft, mends=conversation.mends), self._transcript
            )
        self.watch = Watch(service, self.journal, draft, History(self._transcript), self.identity.borrows)
        self.server: Server | None = None
        self.outgoing = Outgoing(draft.request.body, {})
        self._sent_at = 0.0
        self._recorded: Reader | None = None
        self._last: LastExchange | None = None
        self._number = service.requests
        self._before = conversation
        """The conversation as it was before the response was recorded."""
        service.in_flight[conversation.id] += 1

    @property
    def is_watched(self) -> bool:
        return not self.identity.conversation.visit.metered_only

    async def handover_if_asked(self) -> str | None:
        """An agent's own request for a summary would be read afresh. Our compaction, from the cache, answers it."""
        last = self.service.memory(self.journal.conversation.id).last_exchange
        if self.identity.reason != "side request: summary" or not last or not self.watch.draft.body.get("stream"):
            return None
        with self.service.surviving(Refusal):
            async with self.service.lock(last.conversation.id):
                watch = replace(watch_of_the_next_request(self.service, last), must_summarise=True)
                before = watch.history.handover
                await watch.fit(last.server, self.on_wait)
            if watch.history.handover and watch.history.handover != before:
                return watch.history.handover.text
        return None

    async def prepare(self, setback: Setback = None) -> None:
        """Decide on `outgoing`, or raise Refusal. `setback` is what went wrong with the last attempt."""
        with self.service.surviving(Refusal):
            # Detached, so that a summary survives the agent's leaving, and its retry finds it.
            await asyncio.shield(self.service.detach(self._replay_and_fit(setback)))
        with self.service.surviving():
            self.outgoing = self._mended()
        self._sent_at = time.monotonic()

    async def _replay_and_fit(self, setback: Setback) -> None:
        lock = self.service.lock(self.journal.conversation.id)
        if lock.locked():
            self.on_wait()
        async with lock:
            server = await self.probe(setback if isinstance(setback, Overflow) else None)
            if self.is_watched:
                self.watch.replay(self._transcript)
                await self.watch.fit(server, self.on_wait, setback)

    async def probe(self, overflow: Overflow | None = None) -> Server:
        """Ask the server for its window, which may have changed since the last request."""
        settings, store, draft = self.service.settings, self.service.store, self.watch.draft
        server = self.server = await self.service.upstream.probe(draft.request.headers, draft.prompt.model)
        conversation = self.journal.refresh()
        earlier = conversation.serving
        model = excerpt(draft.prompt.model, 200) if draft.prompt.model else earlier.model
        size, source = choose_window(settings, server, overflow, earlier if earlier.model == model else None)
        compact_at = settings.compact_at if self.is_watched else None
        self.journal.window = Window(size, compact_at, store.longest_recent_reply(conversation.id))
        thinking = draft.prompt.thinking and excerpt(draft.prompt.thinking, 40)
        serving = Serving(model, thinking, size, source, max(earlier.highest_limit, draft.prompt.output_limit or 0))
        if serving != earlier and not self.identity.borrows:
            store.set_serving(conversation.id, serving)
        self.journal.conversation = replace(conversation, serving=serving)
        self.journal.take("switched off" if compact_at is None else "switched on")
        return server

    def _mended(self) -> Outgoing:
        draft, server, window = self.watch.draft, self.server, self.journal.window
        body, faults = draft.finished(self.watch.history) if self.is_watched else (draft.body, set())
        for fault in sorted(faults):
            self.journal.log_once("mend", f"Mended what a strict template refuses: {fault}.")
        if not server:
            return Outgoing(body, {})
        limit = asked = draft.prompt.output_limit
        if asked and self.watch.most_tokens:
            highest = asked if self.identity.borrows else self.journal.conversation.serving.highest_limit
            limit = window.output_limit(
                asked, highest, self.watch.most_tokens, must_fit=self.watch.limit_must_fit(server)
            )
            body = body if limit == asked else draft.dialect.with_output_limit(body, limit)
        wants_progress = server.is_llamacpp and self.service.wrapped is not None
        extras = draft.dialect.extras(body, usage=not server.is_llamacpp, progress=wants_progress)
        return Outgoing(body, extras, limit)

    @property
    def seconds_since_sent(self) -> float:
        return time.monotonic() - self._sent_at

    def record_as_wasted(self, reader: Reader, seconds: float) -> None:
        if reader.usage.prompt is not None:
            self._recorded = reader
            self.journal.response("wasted", reader.usage, seconds)

    def record(self, reader: Reader) -> None:
        """Take a response into the totals: once, whether it came whole or broke off."""
        usage, reply = reader.usage, reader.reply
        was_answered = usage.prompt is not None or (reader.finished and not reply.error)
        if not was_answered or not self.server or self._recorded is reader:
            return
        self._recorded = reader
        with self.service.surviving():
            self._before = self.journal.refresh()
            record_turn(self.watch, self.server, reader, self.seconds_since_sent)
            if self.is_watched and not self.identity.borrows and reader.finished:
                draft, window = self.watch.draft, self.journal.window
                self._last = LastExchange(self._before, draft, self._transcript, reply, self.server, window)
                self.service.memory(self._before.id).last_exchange = self._last

    async def reflect(self) -> None:
        """What can wait until the agent has its answer."""
        if self._recorded and self.server and not self.identity.borrows:
            with self.service.surviving():
                if self._last and self.service.requests == self._number:
                    idle.schedule(self.service, self._last)
                diagnosis = Diagnosis(self.service, self.watch.draft, self.server, self._before)
                await diagnosis.run(self.watch.history, self._recorded.usage)

    def close(self) -> None:
        self.service.in_flight -= Counter([self.journal.conversation.id])


def _with_steady_clocks(service: Service, conversation: str, draft: Draft, transcript: Transcript) -> Draft:
    clocks = Clocks(service.store.edits.clocks(conversation), [datetime.now().time(), datetime.now(UTC).time()])
    system = clocks.steady(draft.prompt, transcript)
    service.store.edits.add_clocks(conversation, clocks.learned)
    return draft.with_system(system)


def as_the_model_gets_it(service: Service, request: Request) -> Json:
    """The body with the edits that are known for it, for a route that only counts. Raises one of MALFORMED."""
    draft = Draft.of(request)
    transcript = Transcript.of(draft.prompt)
    found = find(service, draft, transcript)
    history = service.store.edits.replay(found[0].id, transcript) if found else History(transcript)
    return draft.with_system(draft.prompt.system).finished(history)[0]
