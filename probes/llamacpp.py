"""llama-server with one model."""

from typing import Self

from .api import Api, Json, number
from .server import Server


def window_in(props: Json) -> int | None:
    return number(props, "default_generation_settings", "n_ctx") or number(props, "n_ctx")


class LlamaCpp(Server):
    source = "llama.cpp /props"

    @property
    def is_llamacpp(self) -> bool:
        return self.window is not None

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Self | None:
        window = window_in(await api.get("/props"))
        return cls(api, model, window) if window else None

    async def render(self, chat_request: Json) -> str | None:
        prompt = (await self.api.post(f"{self.prefix}/apply-template", chat_request)).get("prompt")
        return prompt if isinstance(prompt, str) else None

    async def count(self, chat_request: Json) -> int | None:
        if (prompt := await self.render(chat_request)) is None:
            return None
        question = {"model": self.model, "content": prompt, "add_special": True}
        tokens = (await self.api.post(f"{self.prefix}/tokenize", question)).get("tokens")
        return len(tokens) if isinstance(tokens, list) else None
