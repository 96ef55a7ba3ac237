"""Asks the server for its window and for token counts. One file per server."""

from dataclasses import replace

from .api import Api
from .llamacpp import LlamaCpp
from .server import Server

KINDS: tuple[type[Server], ...] = (LlamaCpp,)


async def probe(api: Api, model: str | None, previous: Server | None = None) -> Server:
    """Recognise the server. One that gives no window now is taken to have the one it had."""
    for kind in sorted(KINDS, key=lambda kind: kind is not type(previous)):
        if server := await kind.probe(api, model):
            return replace(server, window=previous.window) if previous and not server.window else server
    return previous or Server(api, model)
