"""The HTTP server: refuses what it must, hands chat requests to an Exchange, and passes the rest through."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx
from aiohttp import web

from ..dialects import DIALECTS, dialect_for
from ..dialects.base import Dialect
from .context import Context
from .downstream import break_off, refusal
from .exchange import Exchange
from .safety import foreign_header
from .upstream import Unreachable, answer_headers

LARGEST_BODY = 64 * 1024 * 1024
_TOO_LARGE = "The request is over lcs's limit of 64 MB. Send less, or start a new session."


@asynccontextmanager
async def listening(context: Context, host: str, port: int) -> AsyncIterator[int]:
    """Serve while the block runs, and give the port. Raises OSError if it cannot be had."""

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            return await _route(context, request, host)
        except ConnectionError:  # the agent left as we wrote to it
            return web.Response(status=499)

    app = web.Application(client_max_size=LARGEST_BODY + 1)
    app.router.add_route("*", "/{path:.*}", handle)
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
        await context.close()


async def _route(context: Context, request: web.Request, host: str) -> web.StreamResponse:
    dialect = dialect_for(request.path) if request.method == "POST" else None
    shape = dialect or DIALECTS[0]
    if header := foreign_header(request.headers, host):
        return refusal(shape, 403, f"lcs refuses this {header} header. Use the address that it printed.")
    if (request.content_length or 0) > LARGEST_BODY:
        return refusal(shape, 413, _TOO_LARGE)
    try:
        raw = await request.read()
    except web.HTTPRequestEntityTooLarge:
        return refusal(shape, 413, _TOO_LARGE)
    context.requests += request.method == "POST"
    if dialect:
        return await _chat(context, request, dialect, raw)
    try:
        return await _pass_through(context, request, raw)
    except Unreachable as error:
        return refusal(shape, 502, str(error))


async def _chat(context: Context, request: web.Request, dialect: Dialect, raw: bytes) -> web.StreamResponse:
    try:
        body = json.loads(raw)
    except ValueError as error:
        return refusal(dialect, 400, f"The request is not JSON ({error}). Send one JSON object.")
    except RecursionError:
        return refusal(dialect, 400, "The request's JSON nests too deep. Send a flatter one.")
    if not isinstance(body, dict):
        return refusal(dialect, 400, "The request is JSON, but not an object. Send one JSON object.")
    return await Exchange(context, request, dialect, raw, body).run()


async def _pass_through(context: Context, request: web.Request, raw: bytes) -> web.StreamResponse:
    async with context.upstream.send(request, raw) as answer:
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
