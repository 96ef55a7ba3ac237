"""LM Studio 0.4 and later."""

from typing import Self

from .api import Api, number, objects
from .server import Server


class LmStudio(Server):
    source = "LM Studio's /api/v1/models"
    cuts_prompts = True

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Self | None:
        models = [
            entry for entry in objects((await api.get("/api/v1/models")).get("models")) if "loaded_instances" in entry
        ]
        if not models:
            return None
        key = (model or "").partition("@")[0]  # key@quantisation names a variant
        by_id = [one for entry in models for one in objects(entry["loaded_instances"]) if one.get("id") == model]
        by_key = [one for entry in models if entry.get("key") == key for one in objects(entry["loaded_instances"])]
        return cls(api, model, next((number(one, "config", "context_length") for one in by_id + by_key), None))
