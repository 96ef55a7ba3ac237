"""Carries one chat request to the server, and its response back to the agent. `conversation/respond.py` directs it."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import httpx
from aiohttp import web

from ..conversation.agent import ServerResponse
from ..conversation.draft import Request
from ..conversation.refusals import message_in
from ..conversation.respond import respond
from ..conversation.service import Service
from ..conversation.turn import Outgoing
from ..dialects.reader import Reader
from ..dialects.values import Json
from ..upstream import Refusal, events_by_chunk, headers_to_relay, is_stream, read_whole
from ..watchdog.model import Reply
from ..watchdog.reply.problems import Prefix
from ..watchdog.reply.watch import Hold, Verdict, Watch
from .downstream import Downstream


class BrokenOff(Exception):
    """The agent has had part of a reply that cannot be finished. Its own retry has to get another."""


class Exchange:
    """The `Agent` of `conversation/agent.py`."""

    def __init__(self, service: Service, request: Request, raw: bytes | None, agent: Downstream) -> None:
        """`raw` is the body as it came, unless that was too large to keep."""
        self._service = service
        self._request = request
        self._raw = raw
        self._agent = agent
        self.copy = agent.copy

    async def run(self) -> web.StreamResponse:
        try:
            await respond(self._service, self._request, self)
            return self._agent.response
        except BrokenOff:
            return self._agent.break_off()
        except Refusal as error:
            if not error.is_told:
                self._service.warn(str(error))
            return await self._agent.fail(error.status, str(error))
        finally:
            self._agent.close()

    def expect_a_wait(self) -> None:
        self._agent.expect_a_wait()

    @asynccontextmanager
    async def forward(self, outgoing: Outgoing) -> AsyncIterator[ServerResponse]:
        raw = self._encoded(outgoing)
        reader = self._request.dialect.reader(outgoing.prefix)
        try:
            async with self._service.upstream.send(self._request.route, raw) as response:
                if is_stream(response):
                    chunks = events_by_chunk(response)
                    first = await anext(chunks, None) or []
                    yield StreamedResponse(self._agent, response, reader, outgoing, first, chunks)
                else:
                    await response.aread()
                    yield WholeResponse(self._agent, response, reader)
        except httpx.HTTPError as error:
            raise self._service.upstream.unreachable(error) from error

    def _encoded(self, outgoing: Outgoing) -> bytes:
        """Return the bytes to send. A body that lcs has not changed keeps the agent's own."""
        is_changed = outgoing.body is not self._request.body or outgoing.extras.keys() & outgoing.body.keys()
        if self._raw is None or is_changed:
            return json.dumps(outgoing.body | outgoing.extras, check_circular=False).encode()
        if not outgoing.extras:
            return self._raw
        return self._raw[: self._raw.rindex(b"}")] + b", " + json.dumps(outgoing.extras).encode().removeprefix(b"{")

    def go_back_to(self, prefix: Prefix, note: str) -> None:
        self._agent.go_back_to(prefix, note)

    async def end_with(self, reply: Reply, last_try: Reader) -> None:
        await self._agent.write_the_end(reply, last_try)

    async def pass_through(self, body: Json) -> None:
        async with self.forward(Outgoing(body)) as response:
            await response.relay(Watch(Prefix(), Hold.NOTHING, stops_runaways=False))
            await response.finish()


class WholeResponse:
    """A response that is not streamed, so all of it is held back until the end."""

    is_a_stream = False

    def __init__(self, agent: Downstream, response: httpx.Response, reader: Reader) -> None:
        self.reader = reader
        self._agent = agent
        self._response = response

    async def relay(self, watch: Watch) -> None:
        for delta in await read_whole(self._response, self.reader):
            watch.feed(delta)

    async def hang_up(self) -> None:
        """Do nothing, as the server has ended already."""

    async def finish(self) -> None:
        if self._agent.is_rewriting and not self.reader.reply.error:
            await self._agent.write_the_end(self.reader.reply, self.reader)
            return
        response = self._response
        await self._agent.end(
            await self._agent.send_whole(response.status_code, response.content, headers_to_relay(response))
        )


class StreamedResponse:
    """A response that comes as events."""

    is_a_stream = True

    def __init__(
        self,
        agent: Downstream,
        response: httpx.Response,
        reader: Reader,
        outgoing: Outgoing,
        first: list[bytes],
        chunks: AsyncIterator[list[bytes]],
    ) -> None:
        self.reader = reader
        self._agent = agent
        self._response = response
        self._headers = headers_to_relay(response)
        self._extras = outgoing.extras
        self._first = first
        self._chunks = chunks
        self._held: list[bytes] = []

    async def relay(self, watch: Watch) -> None:
        events: list[bytes] | None = self._first
        while events is not None:
            await self._relay_a_chunk(events, watch)
            if watch.verdict is Verdict.STOP:
                await self.hang_up()
                return
            if self._has_ended:
                return
            try:
                events = await anext(self._chunks, None)
            except httpx.HTTPError:
                self.reader.broke_off = True
                return
        reply = self.reader.reply
        # A server that is shut down may close its stream in good order, but in mid-reply.
        self.reader.broke_off = not reply.has_ended and bool(reply.text or reply.reasoning or reply.calls)
        self.reader.finished = not self.reader.broke_off

    @property
    def _has_ended(self) -> bool:
        return self.reader.finished or self.reader.reply.error is not None

    async def _relay_a_chunk(self, events: list[bytes], watch: Watch) -> None:
        reader = self.reader
        released: list[bytes] = []
        so_far = None
        for event in events:
            for delta in reader.feed(event):
                watch.feed(delta)
            if reader.option_behind_the_event not in self._extras:
                self._held.append(event)
            if watch.verdict is Verdict.RELEASE and not self._has_ended:
                released += self._held
                self._held = []
                so_far = Reply(reader.reply.text, reader.reply.reasoning, reader.reply.calls[:1])
        if (released or self._held) and not reader.usage.prompt_ms:
            # Where the server does not time its reading, the wait for its first event stands in.
            reader.usage.prompt_ms = (time.monotonic() - reader.sent_at) * 1000
        if released and so_far:
            await self._agent.relay(released, so_far, self._headers)

    async def hang_up(self) -> None:
        await self._response.aclose()

    async def finish(self) -> None:
        reply = self.reader.reply
        if self.reader.broke_off:
            raise BrokenOff
        if self._agent.is_rewriting and reply.error:
            await self._agent.end(await self._agent.fail(502, message_in(reply.error)))
            return
        if self._agent.is_rewriting:
            await self._agent.write_the_end(reply, self.reader)
            return
        self._agent.close()
        stream = await self._agent.relay_unread(self._held, self._headers)
        with suppress(httpx.HTTPError):  # the reply is whole
            async for events in self._chunks:
                await self._agent.relay_unread(events, self._headers)
        await self._agent.end(stream)
