"""The HTTP server: refuses what it must, hands chat requests to an Exchange, and passes the rest through."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import httpx
from aiohttp import web

from ..conversation.background.orders import take_orders
from ..conversation.draft import Request
from ..conversation.respond import body_with_stored_edits
from ..conversation.service import Service
from ..dialects import CHAT, DIALECTS, dialect_for
from ..upstream import Refusal, Route, headers_to_relay
from .attachments import CHUNK_BYTES, SplitBody, read_split
from .downstream import Downstream, break_off, refusal
from .exchange import Exchange
from .limits import LARGEST_BODY, LARGEST_TEXT, TooLarge, check_size, parse
from .safety import foreign_header

T = TypeVar("T")

_ONLY_ASKS = ("/tokenize", "/detokenize", "/apply-template")
_LARGE_BODY_BYTES = 8_000_000
"""The size from which a body is searched for attachments as it arrives."""
_READ_BUFFER_BYTES = 1024 * 1024
"""With aiohttp's smaller default, reading a long history pauses and resumes many times."""


class Foreign(Refusal):
    status = 403


def run_event_loop(main: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that serves. When a client resets a connection, Windows' default loop prints a traceback."""
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(main)


@asynccontextmanager
async def listening(service: Service, host: str, port: int) -> AsyncIterator[int]:
    """Serve while the block runs, and yield the port. Raise OSError if it cannot be had."""

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            return await _route(service, request, host)
        except ConnectionError:  # the agent left as we wrote to it
            return web.Response(status=499)

    logging.getLogger("aiohttp").addHandler(logging.NullHandler())  # it would print a traceback for bad HTTP
    app = web.Application(client_max_size=LARGEST_TEXT + 1)
    app.router.add_route("*", "/{path:.*}", handle)
    runner = web.AppRunner(
        app, handler_cancellation=True, access_log=None, shutdown_timeout=0.2, read_bufsize=_READ_BUFFER_BYTES
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        service.announce_itself()
        service.detach(take_orders(service))
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
        await service.close()


async def _route(service: Service, request: web.Request, host: str) -> web.StreamResponse:
    path = request.path.rstrip("/") if request.method == "POST" else ""
    counting = next((dialect for dialect in DIALECTS if path.endswith(dialect.count_path)), None)
    dialect = counting or dialect_for(path)
    try:
        if header := foreign_header(request.headers, host):
            raise Foreign(f"lcs refuses this {header} header. Use the address that it printed.")
        if path and not counting and not path.endswith(_ONLY_ASKS):
            service.count_a_request()
        split = await _read(request, has_a_history=dialect is not None)
        if not dialect:
            return await _pass_through(service, request, split.text)
        headers = {name.lower(): value for name, value in request.headers.items()}
        warning = check_size(split.text, split.size)
        body = parse(split.text, split.put_back if split.attachments else None)
        parsed = Request(_route_of(request), headers, dialect, body, warning, split.size)
        if counting:
            return await _pass_through(service, request, json.dumps(body_with_stored_edits(service, parsed)).encode())
        raw = None if split.attachments else split.text
        return await Exchange(service, parsed, raw, Downstream(request, dialect, body)).run()
    except Refusal as error:
        if isinstance(error, TooLarge):
            service.warn(str(error))
        return refusal(dialect or CHAT, error.status, str(error))


def _route_of(request: web.Request) -> Route:
    return Route(request.method, request.rel_url.raw_path_qs, request.raw_headers)


async def _read(request: web.Request, *, has_a_history: bool) -> SplitBody:
    size = request.content_length
    if (size or 0) > (LARGEST_BODY if has_a_history else LARGEST_TEXT):
        raise TooLarge
    try:
        if has_a_history and (size is None or size > _LARGE_BODY_BYTES or "content-encoding" in request.headers):
            return await read_split(request.content.iter_chunked(CHUNK_BYTES))
        return SplitBody(await request.read())
    except web.HTTPRequestEntityTooLarge:
        raise TooLarge from None
    except web.RequestPayloadError:
        raise Refusal("The request's body cannot be decoded. Check its Content-Encoding.") from None


async def _pass_through(service: Service, request: web.Request, raw: bytes) -> web.StreamResponse:
    async with service.upstream.send(_route_of(request), raw) as upstream:
        framing = [
            (name, upstream.headers[name])
            for name in ("content-length", "content-encoding")
            if name in upstream.headers
        ]
        response = web.StreamResponse(status=upstream.status_code, headers=headers_to_relay(upstream) + framing)
        await response.prepare(request)
        try:
            async for chunk in upstream.aiter_raw():
                await response.write(chunk)
        except httpx.HTTPError:
            break_off(request)
        return response
