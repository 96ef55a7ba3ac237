"""Probes llama-server in router mode, where each model has a window of its own."""

from dataclasses import replace
from typing import Self

from .api import LOAD_SECONDS, Api, quoted
from .llamacpp import LlamaCpp


class LlamaRouter(LlamaCpp):
    source = "llama.cpp's router, /props?model="

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Self | None:
        if (await api.get("/props")).get("role") != "router":
            return None
        # This loads the model, as the request that we ask for is about to.
        props = await api.get(f"/props?model={quoted(model)}", LOAD_SECONDS) if model else {}
        return cls(api, model).with_props(props)

    async def would_load(self, model: str) -> bool:
        return not await replace(self, model=model).is_loaded()

    @property
    def query(self) -> str:
        return f"?model={quoted(self.model or '')}&autoload=false"
