"""Probes a llama-server that has one model."""

from .api import Api, Json, number, objects
from .server import Server


def window_in(props: Json) -> int | None:
    return number(props, "default_generation_settings", "n_ctx") or number(props, "n_ctx")


def slots_in(props: Json) -> int:
    return number(props, "total_slots") or 1


class LlamaCpp(Server):
    source = "llama.cpp /props"

    @property
    def is_llamacpp(self) -> bool:
        return self.window is not None

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> Server | None:
        props = await api.get("/props")
        window = window_in(props)
        return cls(api, model, window, slots_in(props)) if window else None

    async def is_loaded(self) -> bool:
        props = await self.api.get_afresh(f"/props{self.query}")
        return bool(window_in(props)) and not props.get("is_sleeping")

    async def slot_states(self) -> list[Json]:
        return objects((await self.api.get_afresh(f"{self.prefix}/slots{self.query}")).get("items"))

    @property
    def query(self) -> str:
        """The query string that selects the model. It is empty where there is only one."""
        return ""

    async def render(self, chat_request: Json) -> str | None:
        prompt = (await self.api.post(f"{self.prefix}/apply-template", chat_request)).get("prompt")
        return prompt if isinstance(prompt, str) else None

    async def count(self, chat_request: Json) -> int | None:
        if (prompt := await self.render(chat_request)) is None:
            return None
        question = {"model": self.model, "content": prompt, "add_special": True}
        tokens = (await self.api.post(f"{self.prefix}/tokenize", question)).get("tokens")
        return len(tokens) if isinstance(tokens, list) else None
