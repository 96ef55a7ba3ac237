"""llama-swap. Any question about a model swaps it in, so we ask only about the one that was requested."""

from dataclasses import replace
from typing import Self

from .api import LOAD_SECONDS, Api, objects, quoted
from .llamacpp import LlamaCpp, window_in


class LlamaSwap(LlamaCpp):
    source = "llama-swap, /upstream/<model>/props"

    @property
    def prefix(self) -> str:
        return f"/upstream/{quoted(self.model or '')}"

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Self | None:
        listed = objects((await api.get("/v1/models")).get("data"))
        if not any(entry.get("owned_by") == "llama-swap" for entry in listed):
            return None
        server = cls(api, model)
        if not model:
            return server
        props = await api.get(f"{server.prefix}/props", LOAD_SECONDS)
        return replace(server, window=window_in(props))
