"""Probes vLLM."""

from typing import Self

from .api import Api, Json, number, objects
from .server import Server

_TOKENIZE_FIELDS = ("model", "messages", "tools", "chat_template_kwargs")


class Vllm(Server):
    source = "vLLM's /v1/models"
    limit_must_fit = True

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Self | None:
        listed = objects((await api.get("/v1/models")).get("data"))
        models = {str(entry.get("id")): entry for entry in listed if "max_model_len" in entry}
        if not models:
            return None
        entry = models.get(model, {}) if model else next(iter(models.values()))
        base = models.get(str(entry.get("parent")))  # a LoRA adapter has its base model's window
        return cls(api, model, number(entry, "max_model_len") or number(base, "max_model_len"))

    async def count(self, chat_request: Json) -> int | None:
        question = {key: value for key, value in chat_request.items() if key in _TOKENIZE_FIELDS}
        return number(await self.api.post("/tokenize", question), "count")
