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
from .attachments import CHUNK_BYTES, SplitBody, read_split
from .downstream import Downstream, break_off, refusal
from .exchange import Exchange
from .limits import LARGEST_BODY, LARGEST_TEXT, TooLarge
from .recent import MOST_BYTES, RecentRequests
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


async def _answer(service: Service, recent: RecentRequests, request: web.Request, host: str) -> web.StreamResponse:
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
        body, warning, prompt = recent.read_split(dialect, split)
        parsed = Request(_route_of(request), headers, dialect, body, warning, size=split.size, prompt=prompt)
        raw = None if split.attachments else split.text
        if not counting:
            return await Exchange(service, parsed, raw, Downstream(request, dialect, parsed.body)).run()
        with service.surviving(), suppress(*MALFORMED):
            raw = json.dumps(as_the_model_gets_it(service, parsed)).encode()
        return await _pass_through(service, request, raw or json.dumps(body).encode())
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
        if has_a_history and (size is None or size > MOST_BYTES or "content-encoding" in request.headers):
            return await read_split(request.content.iter_chunked(CHUNK_BYTES))
        return SplitBody(await request.read())
    except web.HTTPRequestEntityTooLarge:
        raise TooLarge from None
    except web.RequestPayloadError:
        raise Refusal("The request's body cannot be decoded. Check its Content-Encoding.") from None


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
