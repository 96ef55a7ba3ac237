"""One chat request, from the agent's question to the server's answer."""

import asyncio
import json
import time
from collections import Counter
from contextlib import nullcontext

import httpx
from aiohttp import web

from ..dialects.base import MALFORMED, Dialect, EditableDialect, Json, Reader, edited
from ..probes.overflow import Overflow, read_overflow
from ..watchdog.history import History, chain
from ..watchdog.identity import LONGEST_ASIDE, marks_of
from ..watchdog.messages import as_one_turn
from .answer import is_stream, read_events, read_whole
from .context import Context
from .conversations import identify
from .downstream import Downstream, break_off
from .question import Question
from .turn import Turn
from .upstream import Unreachable, answer_headers


class Exchange:
    def __init__(self, context: Context, request: web.Request, dialect: Dialect, raw: bytes, body: Json) -> None:
        self._context, self._request, self._dialect, self._raw, self._body = context, request, dialect, raw, body
        self._agent = Downstream(request, dialect, body)
        self._outgoing: tuple[Json, Json] = (body, {})
        """What to forward, and the options that we add only to hear more from the server."""
        self._turn: Turn | None = None
        self._aside_of: str | None = None
        self._may_retry = True
        self._sent_at = 0.0

    async def run(self) -> web.StreamResponse:
        context = self._context
        with context.surviving():
            self._identify()
        try:
            await self._prepare()
            while (response := await self._forward()) is None:
                pass  # the server refused it as too large, and it has been made smaller
            return response
        except Unreachable as error:
            context.warn(str(error))
            return await self._agent.fail(error.status, str(error))
        finally:
            self._agent.stop_waiting()
            context.in_flight -= Counter([self._turn.conversation] if self._turn else [])

    def _identify(self) -> None:
        context, dialect = self._context, self._dialect
        try:
            body = dialect.steadied(self._body)
            prompt = dialect.read(body)
            history = History(prompt.messages, chain(prompt.messages))
        except MALFORMED:
            context.say("Forwarded a request as it came, unmetered: its messages are in a shape that lcs cannot read.")
            return
        if not prompt.messages:
            return
        metered_only = context.one_conversation or not isinstance(dialect, EditableDialect)
        if context.wrapped and isinstance(dialect, EditableDialect) and (joined := as_one_turn(prompt)):
            body = dialect.write(body, joined)
        context.database.catch_up()
        marks = marks_of(prompt, history)
        conversation, side = identify(context, self._request.headers, marks, history, metered_only=metered_only)
        if conversation and not side:
            self._turn = Turn(context, Question(self._request, dialect, body, prompt), history, conversation)
            context.in_flight[conversation.id] += 1
        else:
            self._aside_of = conversation.id if conversation else None
            history = context.store.replay(conversation.id, history) if conversation else history
            self._outgoing = edited(dialect, body, history), {}

    async def _prepare(self, overflow: Overflow | None = None) -> None:
        if self._turn:
            with self._context.surviving(Unreachable):
                # Detached, so that a summary survives the agent's leaving, and its retry finds it.
                await asyncio.shield(self._context.detach(self._turn.prepare(self._agent.expect_a_wait, overflow)))
            with self._context.surviving():
                self._outgoing = self._turn.outgoing()

    async def _rescue(self, reader: Reader) -> bool:
        """Whether the server's error was an overflow, and there is now a smaller request to send."""
        overflow = read_overflow(reader.reply.error or "")
        if not overflow or not self._may_retry:
            return False
        self._may_retry, refused = False, self._outgoing
        if self._aside_of and self._context.asides.get(self._aside_of, 0) > 1:
            # Side requests that go on until they overflow are another agent's run, and must not die.
            self._context.asides[self._aside_of] = LONGEST_ASIDE
            with self._context.surviving():
                self._identify()
        await self._prepare(overflow)
        return self._outgoing != refused

    async def _forward(self) -> web.StreamResponse | None:
        body, extras = self._outgoing
        unchanged = body is self._body and not extras
        raw = self._raw if unchanged else json.dumps(body | extras).encode()
        reader, self._sent_at = self._dialect.reader(), time.monotonic()
        try:
            with self._turn.showing_progress(reader) if self._turn else nullcontext():
                async with self._context.upstream.send(self._request, raw) as answer:
                    if is_stream(answer):
                        return await self._relay(answer, reader, extras)
                    whole = await read_whole(answer, reader)
        except httpx.HTTPError as error:
            if self._agent.stream is None:
                raise self._context.upstream.unreachable(error) from error
            break_off(self._request)
            return self._agent.stream
        if await self._rescue(reader):
            return None
        await self._finish(reader)
        return await self._agent.send_whole(answer.status_code, whole, answer_headers(answer))

    async def _relay(self, answer: httpx.Response, reader: Reader, extras: Json) -> web.StreamResponse | None:
        headers = answer_headers(answer)
        try:
            async for events in read_events(answer, reader, extras):
                if reader.reply.error and await self._rescue(reader):
                    return None
                if reader.finished:  # before the agent sees the end, and asks `lcs status`
                    await self._finish(reader)
                if events:
                    # Where the server does not time its reading, the wait for its first event stands in.
                    reader.usage.prompt_ms = reader.usage.prompt_ms or (time.monotonic() - self._sent_at) * 1000
                    self._may_retry = False
                    await self._agent.send(events, headers)
            reader.finished = True
            await self._finish(reader)
        finally:
            self._record(reader)
        return await self._agent.send(b"", headers)

    async def _finish(self, reader: Reader) -> None:
        if self._turn:
            with self._context.surviving():
                await self._turn.finish(reader)

    def _record(self, reader: Reader) -> None:
        if self._turn:
            with self._context.surviving():
                self._turn.record(reader)
