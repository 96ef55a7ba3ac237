"""The response to the agent. Its status stays open for as long as the agent can be left to wait."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from aiohttp import web

from ..conversation.refusals import message_in
from ..dialects import sse
from ..dialects.base import Dialect
from ..dialects.reader import Reader
from ..dialects.values import MALFORMED, Json
from ..dialects.writer import Writer
from ..watchdog.model import Reply
from ..watchdog.reply.copies import AgentsCopy
from ..watchdog.reply.problems import Prefix

# Once a keep-alive is out, an error can only be an event, which agents handle worse than a status.
PATIENT_SECONDS = 30.0
HURRIED_SECONDS = 1.0
_STREAM_HEADERS = [("Content-Type", "text/event-stream"), ("Cache-Control", "no-cache")]

Headers = Iterable[tuple[str, str]]


def refusal(dialect: Dialect, status: int, message: str) -> web.Response:
    return web.json_response(dialect.error(status, message), status=status)


class Downstream:
    def __init__(self, request: web.Request, dialect: Dialect, body: Json) -> None:
        self._request = request
        self._dialect = dialect
        self._is_streamed = bool(body.get("stream"))
        self.stream: web.StreamResponse | None = None
        self.response: web.StreamResponse = web.Response(status=502)
        """What the agent has got, once the response has ended."""
        self.copy = AgentsCopy()
        self.is_rewriting = False
        """Whether the writer makes all further events, because the server's would not fit those that have gone."""
        self._writer = dialect.writer(body)
        self._has_relayed = False
        self._unseen: list[bytes] = []
        """The relayed events that the writer has not seen. It seldom needs them, so they are parsed only then."""
        self._is_closed = False
        self._waiting: asyncio.Task[None] | None = None
        self._interval: float | None = None
        self._quiet_since = time.monotonic()
        self._beat_every(PATIENT_SECONDS)

    def expect_a_wait(self) -> None:
        self._beat_every(HURRIED_SECONDS)

    def close(self) -> None:
        """Stop the keep-alives for good, even if work that outlives the request asks for them again."""
        self._is_closed = True
        if self._waiting:
            self._waiting.cancel()

    def _beat_every(self, interval: float) -> None:
        if self._is_streamed and not self._is_closed and interval != self._interval:
            if self._waiting:
                self._waiting.cancel()
            self._waiting, self._interval = asyncio.create_task(self._keep_alive(interval)), interval

    async def _keep_alive(self, interval: float) -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(interval / 4)
                if time.monotonic() - self._quiet_since >= interval:
                    self._quiet_since = time.monotonic()
                    await self._write(self._informed_writer().keep_alive(), _STREAM_HEADERS)

    def _informed_writer(self) -> Writer:
        for value in filter(None, map(sse.value_of, self._unseen)):
            with suppress(*MALFORMED):
                self._writer.saw(value)
        self._unseen = []
        return self._writer

    async def relay(self, events: list[bytes], so_far: Reply, headers: Headers) -> None:
        """Pass on events of the server's. `so_far` is the present try at the reply, up to the last of them."""
        if not self.is_rewriting:
            self.copy.has_had(so_far)
            await self.relay_unread(events, headers)
        elif self._is_streamed and any(added := self.copy.catch_up(so_far)):
            await self._send([self._informed_writer().write(*added)])

    async def relay_unread(self, events: list[bytes], headers: Headers) -> web.StreamResponse:
        events = [self._writer.adapted(event) for event in events]
        self._has_relayed = True
        self._unseen += events
        return await self._send(events, headers)

    def go_back_to(self, prefix: Prefix, note: str) -> None:
        self.is_rewriting = self.is_rewriting or self._has_relayed or bool(note)
        self.copy.go_back_to(prefix, note)

    async def write_the_end(self, reply: Reply, last_try: Reader) -> None:
        """Give the agent the rest of this reply, its calls and its end."""
        self.close()
        writer = self._informed_writer()
        added = self.copy.catch_up(reply)
        whole = replace(reply, reasoning=self.copy.reasoning, text=self.copy.text)
        if self._is_streamed:
            await self.end(await self._send([writer.write(*added), writer.end(whole, last_try)]))
        else:
            await self.end(web.json_response(writer.whole(whole, last_try)))

    async def _send(self, events: list[bytes], headers: Headers = _STREAM_HEADERS) -> web.StreamResponse:
        """Write the events and restart the keep-alive timer. SSE comments do not restart it."""
        if not all(event.startswith(b":") for event in events):
            self._quiet_since = time.monotonic()
            self._beat_every(PATIENT_SECONDS)
        return await self._write(b"".join(events), headers)

    async def _write(self, events: bytes, headers: Headers) -> web.StreamResponse:
        if self.stream is None:
            self.stream = web.StreamResponse(headers=list(headers))
            await self.stream.prepare(self._request)
        await self.stream.write(events)
        return self.stream

    async def end(self, response: web.StreamResponse) -> None:
        """End the response now, so that nothing which is done after it can delay it."""
        self.close()
        self.response = response
        await response.prepare(self._request)
        await response.write_eof()

    def break_off(self) -> web.StreamResponse:
        break_off(self._request)
        return self.stream or web.Response(status=502)

    async def send_whole(self, status: int, body: bytes, headers: Headers) -> web.StreamResponse:
        """Return the server's response as it is. If a stream has begun, it can only be an error event."""
        if self.stream is None:
            return web.Response(status=status, body=body, headers=list(headers))
        return await self.fail(status, message_in(body.decode(errors="replace")))

    async def fail(self, status: int, message: str) -> web.StreamResponse:
        if self.stream is None:
            return refusal(self._dialect, status, message)
        self.close()
        return await self._send([self._dialect.error_event(status, message)])


def break_off(request: web.Request) -> None:
    """Do as the server did to us, so that the agent retries instead of taking half a reply for a whole one."""
    if request.transport:
        request.transport.close()
