"""Carries one chat request to the server, and its response back to the agent. `conversation/respond.py` directs it."""

import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx
from aiohttp import web

from ..conversation.agent import ServerResponse
from ..conversation.draft import Request
from ..conversation.respond import respond
from ..conversation.service import Service
from ..conversation.turn import Outgoing
from ..dialects.base import Reader
from ..dialects.sse import Splitter
from ..dialects.values import Json
from ..upstream import Refusal, events_by_chunk, headers_to_relay, is_stream, read_whole
from ..watchdog.prompts import REPLY_STARTS_AGAIN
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
        reader = self._request.dialect.reader()
        try:
            async with self._service.upstream.send(self._request.route, raw) as response:
                if is_stream(response):
                    chunks = events_by_chunk(response)
                    first = await anext(chunks, None) or []
                    yield StreamedResponse(self._agent, response, reader, outgoing, first, chunks)
                else:
                    yield WholeResponse(self._agent, response, reader, await read_whole(response, reader))
        except httpx.HTTPError as error:
            unreachable = self._service.upstream.unreachable(error)
            raise (unreachable if self._agent.stream is None else BrokenOff) from error

    def _encoded(self, outgoing: Outgoing) -> bytes:
        """Return the bytes to send. A body that lcs has not changed keeps the agent's own."""
        is_changed = outgoing.body is not self._request.body or outgoing.extras.keys() & outgoing.body.keys()
        if self._raw is None or is_changed:
            return json.dumps(outgoing.body | outgoing.extras).encode()
        if not outgoing.extras:
            return self._raw
        return self._raw[: self._raw.rindex(b"}")] + b", " + json.dumps(outgoing.extras).encode().removeprefix(b"{")

    async def pass_through(self, body: Json) -> None:
        async with self.forward(Outgoing(body)) as response:
            await response.relay(lambda _: False)
            await response.finish()

    async def reply(self, text: str) -> None:
        events = Splitter().feed(self._request.dialect.own_reply(self._request.body, text))
        await self._agent.end(await self._agent.relay(events))


class WholeResponse:
    """A response that is not streamed, so all of it is held back until the end."""

    is_a_stream = False

    def __init__(self, agent: Downstream, response: httpx.Response, reader: Reader, body: bytes) -> None:
        self.reader = reader
        self._agent = agent
        self._response = response
        self._body = body

    async def relay(self, must_wait: Callable[[Reader], bool]) -> None:
        """There is nothing to pass on yet."""

    async def finish(self) -> None:
        status = self._response.status_code
        await self._agent.end(await self._agent.send_whole(status, self._body, headers_to_relay(self._response)))

    async def hang_up(self) -> None:
        """The server has ended already."""

    async def abandon(self, *, has_begun_to_act: bool) -> None:
        """The agent has seen none of it."""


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

    async def relay(self, must_wait: Callable[[Reader], bool]) -> None:
        events: list[bytes] | None = self._first
        while events is not None:
            if ready := self._read(events, must_wait):
                await self._agent.relay(ready, self._headers)
            if self._has_ended:
                return
            events = await anext(self._chunks, None)
        self.reader.finished = True

    @property
    def _has_ended(self) -> bool:
        return self.reader.finished or self.reader.reply.error is not None

    def _read(self, events: list[bytes], must_wait: Callable[[Reader], bool]) -> list[bytes]:
        """Return the events that can go to the agent now."""
        ready: list[bytes] = []
        for event in events:
            if self.reader.event(event) not in self._extras:
                self._held.append(event)
            if not (self._has_ended or must_wait(self.reader)):
                ready += self._held
                self._held = []
        if (ready or self._held) and not self.reader.usage.prompt_ms:
            # Where the server does not time its reading, the wait for its first event stands in.
            self.reader.usage.prompt_ms = (time.monotonic() - self.reader.sent_at) * 1000
        return ready

    async def finish(self) -> None:
        self._agent.close()
        stream = await self._agent.relay(self._held, self._headers)
        async for events in self._chunks:
            await self._agent.relay(events, self._headers)
        await self._agent.end(stream)

    async def hang_up(self) -> None:
        await self._response.aclose()

    async def abandon(self, *, has_begun_to_act: bool) -> None:
        if has_begun_to_act:
            raise BrokenOff
        reply = self.reader.reply
        await self._agent.start_again(REPLY_STARTS_AGAIN if reply.text or reply.reasoning else "")
