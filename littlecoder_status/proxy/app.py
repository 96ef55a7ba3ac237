"""The HTTP server: refuses what it must, hands chat requests to an Exchange, and passes the rest through."""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import httpx
from aiohttp import web

from ..conversation.draft import Request
from ..conversation.orders import take_orders
from ..conversation.replay import as_the_model_gets_it
from ..conversation.service import Service
from ..dialects import CHAT, DIALECTS, dialect_for
from ..dialects.values import MALFORMED
from ..upstream import Refusal, Route, answer_headers
from .downstream import Downstream, break_off, refusal
from .exchange import Exchange
from .limits import LARGEST_BODY, TooLarge
from .recent import RecentRequests
from .safety import foreign_header

_ONLY_ASKS = ("/tokenize", "/detokenize", "/apply-template")
_READ_BUFFER_BYTES = 1024 * 1024
"""With aiohttp's smaller default, reading a long history pauses and resumes many times."""


class Foreign(Refusal):
    status = 403


@asynccontextmanager
async def listening(service: Service, host: str, port: int) -> AsyncIterator[int]:
    """Serve while the block runs, and give the port. Raises OSError if it cannot be had."""
    recent = RecentRequests()

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            return await _answer(service, recent, request, host)
        except ConnectionError:  # the agent left as we wrote to it
            return web.Response(status=499)

    logging.getLogger("aiohttp").addHandler(logging.NullHandler())  # it would print a traceback for bad HTTP
    app = web.Application(client_max_size=LARGEST_BODY + 1)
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


async def _answer(service: Service, recent: RecentRequests, request: web.Request, host: str) -> web.StreamResponse:
    path = request.path.rstrip("/") if request.method == "POST" else ""
    counting = next((dialect for dialect in DIALECTS if path.endswith(dialect.count_path)), None)
    dialect = counting or dialect_for(path)
    try:
        if header := foreign_header(request.headers, host):
            raise Foreign(f"lcs refuses this {header} header. Use the address that it printed.")
        if path and not counting and not path.endswith(_ONLY_ASKS):
            service.count_a_request()
        raw = await _read(request)
        if not dialect:
            return await _pass_through(service, request, raw)
        headers = {name.lower(): value for name, value in request.headers.items()}
        body, warning, prompt = recent.read(dialect, raw)
        parsed = Request(_route_of(request), headers, dialect, body, warning, size=len(raw), prompt=prompt)
        if not counting:
            return await Exchange(service, parsed, raw, Downstream(request, dialect, parsed.body)).run()
        with service.surviving(), suppress(*MALFORMED):
            raw = json.dumps(as_the_model_gets_it(service, parsed)).encode()
        return await _pass_through(service, request, raw)
    except Refusal as error:
        if isinstance(error, TooLarge):
            service.warn(str(error))
        return refusal(dialect or CHAT, error.status, str(error))


def _route_of(request: web.Request) -> Route:
    return Route(request.method, request.rel_url.raw_path_qs, request.raw_headers)


async def _read(request: web.Request) -> bytes:
    if (request.content_length or 0) <= LARGEST_BODY:
        try:
            with suppress(web.HTTPRequestEntityTooLarge):
                return await request.read()
        except web.RequestPayloadError:
            raise Refusal("The request's body cannot be decoded. Check its Content-Encoding.") from None
    raise TooLarge


async def _pass_through(service: Service, request: web.Request, raw: bytes) -> web.StreamResponse:
    async with service.upstream.send(_route_of(request), raw) as answer:
        framing = [
            (name, answer.headers[name]) for name in ("content-length", "content-encoding") if name in answer.headers
        ]
        response = web.StreamResponse(status=answer.status_code, headers=answer_headers(answer) + framing)
        await response.prepare(request)
        try:
            async for chunk in answer.aiter_raw():
                await response.write(chunk)
        except httpx.HTTPError:
            break_off(request)
        return response
