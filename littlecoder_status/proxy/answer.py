"""The server's answer, read as it arrives."""

from collections.abc import AsyncIterator, Collection

import httpx

from ..dialects.base import Reader
from ..dialects.sse import Splitter


def is_stream(answer: httpx.Response) -> bool:
    return answer.is_success and answer.headers.get("content-type", "").startswith("text/event-stream")


async def read_whole(answer: httpx.Response, reader: Reader) -> bytes:
    body = await answer.aread()
    if answer.is_success:
        reader.whole(body)
    else:
        reader.reply.error = body.decode(errors="replace") or f"status {answer.status_code}"
    return body


async def read_events(answer: httpx.Response, reader: Reader, ours: Collection[str] = ()) -> AsyncIterator[bytes]:
    """The whole events of each chunk, less those that only our own request options (`ours`) brought about."""
    splitter = Splitter()
    async for chunk in answer.aiter_bytes():
        yield b"".join([event for event in splitter.feed(chunk) if reader.event(event) not in ours])
    if rest := bytes(splitter.rest):
        reader.event(rest)
        yield rest
