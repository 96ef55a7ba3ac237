"""The response to the agent. Its status stays open for as long as the agent can be left to wait."""

import asyncio
import json
import time
from collections.abc import Iterable
from contextlib import suppress

from aiohttp import web

from ..dialects import sse
from ..dialects.base import Dialect, SecondTry
from ..dialects.values import MALFORMED, Json

# Once a keep-alive is out, an error can only be an event, which agents handle worse than a status.
PATIENT_SECONDS = 30.0
HURRIED_SECONDS = 1.0
_STREAM_HEADERS = [("Content-Type", "text/event-stream"), ("Cache-Control", "no-cache")]


def refusal(dialect: Dialect, status: int, message: str) -> web.Response:
    return web.json_response(dialect.error(status, message), status=status)


class Downstream:
    def __init__(self, request: web.Request, dialect: Dialect, body: Json) -> None:
        self._request = request
        self._dialect = dialect
        self._body = body
        self.stream: web.StreamResponse | None = None
        self.response: web.StreamResponse = web.Response(status=502)
        """What the agent has got, once the response has ended."""
        self._relayed: list[bytes] = []
        self._second_try: SecondTry | None = None
        self._waiting: asyncio.Task[None] | None = None
        self._interval: float | None = None
        self._quiet_since = time.monotonic()
        self._beat_every(PATIENT_SECONDS)

    def expect_a_wait(self) -> None:
        self._beat_every(HURRIED_SECONDS)

    def stop_waiting(self) -> None:
        if self._waiting:
            self._waiting.cancel()
        self._waiting = self._interval = None

    def close(self) -> None:
        """Stop the keep-alives for good, even if work that outlives the request asks for them again."""
        self.stop_waiting()
        self._body = {}

    def _beat_every(self, interval: float) -> None:
        if self._body.get("stream") and interval != self._interval:
            self.stop_waiting()
            self._waiting, self._interval = asyncio.create_task(self._keep_alive(interval)), interval

    async def _keep_alive(self, interval: float) -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(interval / 4)
                if time.monotonic() - self._quiet_since < interval:
                    continue
                self._quiet_since = time.monotonic()
                first = next(filter(None, map(sse.value_of, self._relayed)), None)
                beat = self._dialect.keep_alive(self._body, first)
                if not first and (started := sse.value_of(beat)):
                    self._relayed.append(beat)  # the server's events will have to read as the rest of this stream
                    self._second_try = self._dialect.second_try([started], "")
                await self._write(beat, _STREAM_HEADERS)

    async def send(
        self, events: list[bytes], headers: Iterable[tuple[str, str]] = _STREAM_HEADERS
    ) -> web.StreamResponse:
        """Write the events and restart the keep-alive timer. SSE comments do not restart it."""
        if not all(event.startswith(b":") for event in events):
            self._quiet_since = time.monotonic()
            self._beat_every(PATIENT_SECONDS)
        return await self._write(b"".join(events), headers)

    async def relay(
        self, events: list[bytes], headers: Iterable[tuple[str, str]] = _STREAM_HEADERS
    ) -> web.StreamResponse:
        """Pass on events of the server's."""
        if self._second_try:
            events = [self._second_try.adapted(event) for event in events]
        self._relayed += events
        return await self.send(events, headers)

    async def start_again(self, note: str) -> None:
        """Make the next events, which are another reply's, read as the rest of what the agent has had."""
        relayed = [value for value in map(sse.value_of, self._relayed) if value]
        if relayed:
            self._second_try = self._dialect.second_try(relayed, note)
            self._relayed += sse.Splitter().feed(self._second_try.closing_events)
            await self.send([self._second_try.closing_events])

    async def _write(self, events: bytes, headers: Iterable[tuple[str, str]]) -> web.StreamResponse:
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

    async def send_whole(self, status: int, body: bytes, headers: Iterable[tuple[str, str]]) -> web.StreamResponse:
        if self.stream is None:
            return web.Response(status=status, body=body, headers=list(headers))
        try:
            message = str(json.loads(body)["error"]["message"])
        except MALFORMED:
            message = body.decode(errors="replace")
        return await self.fail(status, message)

    async def fail(self, status: int, message: str) -> web.StreamResponse:
        if self.stream is None:
            return refusal(self._dialect, status, message)
        self.close()
        return await self.send([self._dialect.error_event(status, message)])


def break_off(request: web.Request) -> None:
    """Do as the server did to us, so that the agent retries instead of taking half a reply for a whole one."""
    if request.transport:
        request.transport.close()
