"""The model server: sending it requests, and reading its responses."""

import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from . import probes
from .dialects.reader import Reader
from .dialects.sse import Splitter
from .line import ASSUMED_WINDOW, WindowSource
from .probes.api import Api
from .probes.server import Server
from .probes.slow_routes import SlowRoutes
from .settings import Settings
from .store.records import Serving
from .watchdog.reply.deltas import Delta

CONNECT_SECONDS = 10
CHECK_SECONDS = 5
AWAY_STATUSES = (502, 503, 504)
_CREDENTIALS = ("authorization", "x-api-key")
_PER_CONNECTION = frozenset(
    ["connection", "keep-alive", "proxy-authorization", "te", "trailer", "transfer-encoding", "upgrade"]
)
_SET_ANEW = frozenset(["host", "content-length", "content-encoding", "accept-encoding", "expect"])


@dataclass(frozen=True)
class Route:
    """The method, path and headers of an agent's request."""

    method: str
    path: str
    headers: tuple[tuple[bytes, bytes], ...]


class Refusal(Exception):
    """An error that the agent gets from lcs in place of a reply. The message is for the user."""

    status = 400
    in_short = "refused by lcs"
    is_told = False
    """Whether the user has been told of it."""


class Unreachable(Refusal):
    in_short = "no answer from the server"
    status = 502


class Loading(Unreachable):
    status = 503


def headers_to_relay(response: httpx.Response) -> list[tuple[str, str]]:
    dropped = _PER_CONNECTION | _SET_ANEW
    return [(name, value) for name, value in response.headers.multi_items() if name not in dropped]


class Upstream:
    def __init__(self, root: str) -> None:
        self.root = root
        # Loading the certificates takes a while, and a plain http:// server is never checked against them.
        verify = root.startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # llama-server may close a connection after a stream, and the next request on it would fail.
        no_reuse = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        transport = httpx.AsyncHTTPTransport(verify=verify, limits=no_reuse)
        self._client = httpx.AsyncClient(transport=transport, trust_env=False)
        self._slow_routes = SlowRoutes()
        self.last_down = 0.0
        """When the server last failed to respond, or said that it was loading."""
        self.has_worked = False
        """Whether it has served a request, and has not stayed away since."""
        self._servers: dict[str | None, Server] = {}

    async def check(self) -> None:
        """Raise Unreachable unless the server responds, with whatever status."""
        try:
            await self._client.get(f"{self.root}/v1/models", timeout=CHECK_SECONDS)
        except httpx.HTTPError as error:
            raise self.unreachable(error) from error

    async def is_up(self) -> bool:
        """Return whether the server responds, and does not say that it is loading. One without that route says 404."""
        try:
            response = await self._client.get(f"{self.root}/health", timeout=CHECK_SECONDS)
        except httpx.HTTPError:
            return False
        return response.status_code not in AWAY_STATUSES

    def forget_the_models(self) -> None:
        """Forget what was learnt of the server's models, since it may have been started with others."""
        self._servers.clear()

    async def probe(self, headers: Mapping[str, str], model: str | None) -> Server:
        credentials = {name: headers[name] for name in _CREDENTIALS if name in headers}
        api = Api(self._client, self.root, credentials, self._slow_routes)
        server = await probes.probe(api, model, self._servers.get(model))
        self._servers[model] = server
        return server

    @asynccontextmanager
    async def send(self, route: Route, body: bytes, silence: float | None = None) -> AsyncIterator[httpx.Response]:
        """Send a request, and yield the response as soon as it begins. Leaving the block hangs up."""
        dropped = _PER_CONNECTION | _SET_ANEW
        headers = [(name, value) for name, value in route.headers if name.decode("latin-1").lower() not in dropped]
        request = httpx.Request(
            route.method,
            self.root + route.path,
            headers=[*headers, (b"accept-encoding", b"identity")],
            content=body,
            extensions={"timeout": httpx.Timeout(silence, connect=CONNECT_SECONDS).as_dict()},
        )
        try:
            response = await self._client.send(request, stream=True)
        except httpx.ReadTimeout:
            raise
        except httpx.TransportError as error:
            raise self.unreachable(error) from error
        self.has_worked |= response.is_success
        if response.status_code in AWAY_STATUSES:
            self.last_down = time.time()
        try:
            yield response
        finally:
            await response.aclose()

    def unreachable(self, error: Exception) -> Unreachable:
        self.last_down = time.time()
        cause = str(error).rstrip(".") or type(error).__name__
        return Unreachable(
            f"lcs got no answer from {self.root} ({cause}). Start the server, or name another with --upstream."
        )

    async def aclose(self) -> None:
        await self._slow_routes.close()
        await self._client.aclose()


def choose_window(settings: Settings, server: Server, earlier: Serving | None = None) -> tuple[int, str]:
    """Return the window's size and its source. What was known `earlier` outlasts a probe that fails."""
    if settings.context_window:
        return settings.context_window, WindowSource.SETTING
    if server.window:
        return server.window, server.source
    if earlier and earlier.n_ctx and earlier.n_ctx_source and earlier.n_ctx_source != WindowSource.SETTING:
        return earlier.n_ctx, earlier.n_ctx_source
    return ASSUMED_WINDOW, WindowSource.ASSUMED


def is_stream(response: httpx.Response) -> bool:
    return response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")


async def read_whole(response: httpx.Response, reader: Reader) -> list[Delta]:
    """Give the reader a response that is not streamed, and return what it adds to the reply."""
    body = await response.aread()
    if response.is_success:
        return reader.whole(body)
    reader.status = response.status_code
    reader.reply.error = body.decode(errors="replace") or f"status {response.status_code}"
    return []


async def events_by_chunk(response: httpx.Response) -> AsyncIterator[list[bytes]]:
    """Yield the whole events of each chunk that arrives."""
    splitter = Splitter()
    async for chunk in response.aiter_bytes():
        yield splitter.feed(chunk)
    if splitter.rest:
        yield [bytes(splitter.rest)]


async def read_to_the_end(response: httpx.Response, reader: Reader) -> None:
    if not is_stream(response):
        await read_whole(response, reader)
        return
    async for events in events_by_chunk(response):
        for event in events:
            reader.feed(event)
