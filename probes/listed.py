"""Probes the servers that give a window only in their list of models: oMLX and Lemonade."""

from typing import ClassVar, Self

from .api import Api, number, objects
from .server import Server


class _Listed(Server):
    owner: ClassVar[str]
    window_key: ClassVar[str]

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Self | None:
        listed = objects((await api.get("/v1/models")).get("data"))
        models = {str(entry.get("id")): entry for entry in listed if entry.get("owned_by") == cls.owner}
        if not models:
            return None
        return cls(api, model, number(models.get(model or ""), cls.window_key))


class Omlx(_Listed):
    """oMLX. Some versions list the model's maximum, and then only an overflow shows the real window."""

    source = "oMLX's /v1/models"
    owner = "omlx"
    window_key = "max_model_len"


class Lemonade(_Listed):
    """Lemonade. It also has Ollama's routes, but without a window."""

    source = "Lemonade's /v1/models"
    owner = "lemonade"
    window_key = "context_length"
