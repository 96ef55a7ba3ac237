"""Probes Ollama. Only /api/ps has the loaded window; /api/show has the model's maximum."""

from typing import Self

from .api import Api, number, objects
from .server import Server


def _full_name(name: object) -> str:
    short = str(name).lower().removeprefix("registry.ollama.ai/").removeprefix("library/")
    return short if ":" in short.rpartition("/")[2] else f"{short}:latest"


class Ollama(Server):
    source = "Ollama's /api/ps"
    truncates_prompts = True

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Self | None:
        loaded = await api.get("/api/ps")
        if "models" not in loaded:
            return None
        for entry in objects(loaded["models"]):
            if _full_name(entry.get("name") or entry.get("model")) == _full_name(model):
                return cls(api, model, number(entry, "context_length"))
        return cls(api, model)
