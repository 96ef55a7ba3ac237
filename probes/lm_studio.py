"""Probes LM Studio 0.4 and later."""

from typing import Self

from .api import Api, Json, number, objects
from .server import Server


class LmStudio(Server):
    source = "LM Studio's /api/v1/models"
    truncates_prompts = True

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Self | None:
        models = [
            entry for entry in objects((await api.get("/api/v1/models")).get("models")) if "loaded_instances" in entry
        ]
        if not models:
            return None
        key = (model or "").partition("@")[0]  # key@quantisation names a variant
        by_id = [instance for instance in _instances_of(models) if instance.get("id") == model]
        by_key = _instances_of([entry for entry in models if entry.get("key") == key])
        instances = by_id or by_key
        return cls(api, model, number(instances[0], "config", "context_length") if instances else None)


def _instances_of(models: list[Json]) -> list[Json]:
    return [instance for entry in models for instance in objects(entry["loaded_instances"])]
