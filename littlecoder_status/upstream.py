"""The one server that we talk to."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from . import probes
from .line import ASSUMED, ASSUMED_WINDOW
from .probes.api import Api
from .probes.server import Server
from .probes.slow_routes import SlowRoutes
from .settings import Settings
from .sockets import transport_for
from .store.records import Serving

CONNECT_SECONDS = 10
CHECK_SECONDS = 5
_CREDENTIALS = ("authorization", "x-api-key")
_PER_CONNECTION = frozenset(
    ["connection", "keep-alive", "proxy-authorization", "te", "trailer", "transfer-encoding", "upgrade"]
)
_SET_ANEW = frozenset(["host", "content-length", "content-encoding", "accept-encoding", "expect"])


_WINDOW_SETTING = "LITTLE_CODER_CONTEXT_WINDOW"


@dataclass(frozen=True)
class Route:
    """Where a request of the agent's is going, and with which headers."""

    method: str
    path: str
    headers: tuple[tuple[bytes, bytes], ...]


class Refusal(Exception):
    """The agent gets an error from us in place of an answer. The message is for the user."""

    status = 400
    in_short = "refused by lcs"
    is_told = False
    """The user has been told of it."""


class Unreachable(Refusal):
    in_short = "no answer from the server"
    status = 502


class Loading(Unreachable):
    status = 503


def answer_headers(answer: httpx.Response) -> list[tuple[str, str]]:
    dropped = _PER_CONNECTION | _SET_ANEW
    return [(name, value) for name, value in answer.headers.multi_items() if name not in dropped]


class Upstream:
    def __init__(self, root: str) -> None:
        self.root = root
        self._client = httpx.AsyncClient(transport=transport_for(root), trust_env=False)
        self._slow_routes = SlowRoutes()
        self.last_down = 0.0
        """This is when the server last gave no answer, or said that it was loading."""
        self._servers: dict[str | None, Server] = {}

    async def check(self) -> None:
        """Raises Unreachable unless something answers, however it answers."""
        try:
            await self._client.get(f"{self.root}/v1/models", timeout=CHECK_SECONDS)
        except httpx.HTTPError as error:
            raise self.unreachable(error) from error

    async def probe(self, headers: Mapping[str, str], model: str | None) -> Server:
        credentials = {name: headers[name] for name in _CREDENTIALS if name in headers}
        api = Api(self._client, self.root, credentials, self._slow_routes)
        server = await probes.probe(api, model, self._servers.get(model))
        self._servers[model] = server
        return server

    @asynccontextmanager
    async def send(self, route: Route, body: bytes, silence: float | None = None) -> AsyncIterator[httpx.Response]:
        """Leaving the block hangs up."""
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
            answer = await self._client.send(request, stream=True)
        except httpx.ReadTimeout:
            raise
        except httpx.TransportError as error:
            raise self.unreachable(error) from error
        if answer.status_code in (502, 503):
            self.last_down = time.time()
        try:
            yield answer
        finally:
            await answer.aclose()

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
    """The window that we are told of, and where it is from. What was known `earlier` outlasts a probe that fails."""
    if settings.context_window:
        return settings.context_window, _WINDOW_SETTING
    if server.window:
        return server.window, server.source
    if earlier and earlier.n_ctx and earlier.n_ctx_source and earlier.n_ctx_source != _WINDOW_SETTING:
        return earlier.n_ctx, earlier.n_ctx_source
    return ASSUMED_WINDOW, ASSUMED
