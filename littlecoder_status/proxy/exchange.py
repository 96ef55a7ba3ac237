"""One chat request, from the agent's question to the server's answer."""

import asyncio
import json
from collections import Counter
from contextlib import nullcontext

import httpx
from aiohttp import web

from ..dialects.base import MALFORMED, Dialect, Json, Reader
from ..probes.overflow import Overflow, read_overflow
from ..watchdog.history import History, chain
from ..watchdog.identity import marks_of
from ..watchdog.messages import as_one_turn
from .answer import is_stream, read_events, read_whole
from .context import Context
from .conversations import identify
from .downstream import Downstream, break_off
from .turn import Turn, edited
from .upstream import Unreachable, answer_headers


class Exchange:
    def __init__(self, context: Context, request: web.Request, dialect: Dialect, raw: bytes, body: Json) -> None:
        self._context, self._request, self._dialect, self._raw, self._body = context, request, dialect, raw, body
        self._agent = Downstream(request, dialect, body)
        self._outgoing: tuple[Json, Json] = (body, {})
        self._turn: Turn | None = None
        self._conversation = ""
        self._may_retry = True

    async def run(self) -> web.StreamResponse:
        context = self._context
        with context.surviving():
            self._identify()
        context.in_flight[self._conversation] += 1
        try:
            await self._prepare()
            while (response := await self._forward()) is None:
                pass  # the server refused it as too large, and it has been made smaller
            return response
        except Unreachable as error:
            context.say(str(error))
            return await self._agent.fail(502, str(error))
        finally:
            self._agent.stop_waiting()
            context.in_flight -= Counter([self._conversation])

    def _identify(self) -> None:
        context = self._context
        try:
            prompt = self._dialect.read(self._body)
            history = History(prompt.messages, chain(prompt.messages))
        except MALFORMED:
            context.say("Forwarded a request as it came, unmetered: its messages are in a shape that lcs cannot read.")
            return
        if not prompt.messages:
            return
        if context.wrapped and (joined := as_one_turn(prompt)):
            self._body = self._dialect.write(self._body, joined)
            self._raw, self._outgoing = json.dumps(self._body).encode(), (self._body, {})
        context.database.catch_up()
        marks, metered_only = marks_of(prompt, history), context.metered_only
        conversation, side = identify(context, self._request.headers, marks, history, metered_only=metered_only)
        if conversation and side:
            history = history.replay(context.store.compactions(conversation.id), context.store.trims(conversation.id))
            self._outgoing = edited(self._dialect, self._body, history), {}
        elif conversation:
            self._turn = Turn(context, self._request, self._dialect, self._body, prompt, history, conversation)
            self._conversation = conversation.id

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
        await self._prepare(overflow)
        return self._outgoing != refused

    async def _forward(self) -> web.StreamResponse | None:
        body, extras = self._outgoing
        unchanged = body is self._body and not extras
        raw = self._raw if unchanged else json.dumps(body | extras).encode()
        reader = self._dialect.reader()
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
        self._record(reader)
        return await self._agent.send_whole(answer.status_code, whole, answer_headers(answer))

    async def _relay(self, answer: httpx.Response, reader: Reader, extras: Json) -> web.StreamResponse | None:
        headers, recorded = answer_headers(answer), False
        try:
            async for events in read_events(answer, reader, extras):
                if reader.reply.error and await self._rescue(reader):
                    return None
                if reader.finished and not recorded:  # before the agent sees the end, and asks `lcs status`
                    recorded = True
                    self._record(reader)
                if events:
                    self._may_retry = False
                    await self._agent.send(events, headers)
            reader.finished = True
        finally:
            if not recorded:
                self._record(reader)
        return await self._agent.send(b"", headers)

    def _record(self, reader: Reader) -> None:
        if self._turn:
            with self._context.surviving():
                self._turn.record(reader)
