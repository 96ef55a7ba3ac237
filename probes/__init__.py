"""Asks the server for its window and for token counts. Each kind of server has a class."""

from dataclasses import replace

from .api import Api
from .listed import Lemonade, Omlx
from .llama_router import LlamaRouter
from .llama_swap import LlamaSwap
from .llamacpp import LlamaCpp
from .lm_studio import LmStudio
from .ollama import Ollama
from .server import Server
from .vllm import Vllm

KINDS: tuple[type[Server], ...] = (LlamaCpp, LlamaRouter, LlamaSwap, Omlx, Lemonade, Vllm, LmStudio, Ollama)


async def probe(api: Api, model: str | None, previous: Server | None = None) -> Server:
    """Recognise the server, trying its previous kind first. If it reports no window now, keep the last one."""
    for kind in sorted(KINDS, key=lambda kind: kind is not type(previous)):
        if server := await kind.probe(api, model):
            if previous and type(previous) is type(server):
                return replace(server, window=server.window or previous.window, learnt=previous.learnt)
            return server
    return replace(previous, api=api) if previous else Server(api, model)
