"""The server's answer, read as it arrives."""

from collections.abc import AsyncIterator

import httpx

from .dialects.base import Reader
from .dialects.sse import Splitter


def is_stream(answer: httpx.Response) -> bool:
    return answer.is_success and answer.headers.get("content-type", "").startswith("text/event-stream")


async def read_whole(answer: httpx.Response, reader: Reader) -> bytes:
    body = await answer.aread()
    if answer.is_success:
        reader.whole(body)
    else:
        reader.status = answer.status_code
        reader.reply.error = body.decode(errors="replace") or f"status {answer.status_code}"
    return body


async def events_by_chunk(answer: httpx.Response) -> AsyncIterator[list[bytes]]:
    """The whole events of each chunk that arrives."""
    splitter = Splitter()
    async for chunk in answer.aiter_bytes():
        yield splitter.feed(chunk)
    if splitter.rest:
        yield [bytes(splitter.rest)]


async def read_to_the_end(answer: httpx.Response, reader: Reader) -> None:
    if not is_stream(answer):
        await read_whole(answer, reader)
        return
    async for events in events_by_chunk(answer):
        for event in events:
            reader.event(event)
