"""What we can ask of a server. This base is a server that we do not recognise, and it knows nothing."""

from dataclasses import dataclass
from typing import ClassVar

from .api import Api, Json, number


@dataclass(frozen=True)
class Server:
    api: Api
    model: str | None
    window: int | None = None
    """The loaded window of that model."""
    slots: int = 1

    source: ClassVar[str] = "an unrecognised server"
    cuts_prompts: ClassVar[bool] = False
    """It may drop what does not fit, and say nothing."""
    limit_must_fit: ClassVar[bool] = False
    """It may refuse a request whose prompt plus output limit exceeds the window."""

    @property
    def is_llamacpp(self) -> bool:
        """It reports usage unasked, and progress when asked."""
        return False

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> "Server | None":
        """None unless the server is of this kind."""
        return None

    @property
    def prefix(self) -> str:
        """What comes before the routes of the model's own server."""
        return ""

    def may_count_at(self, path: str) -> bool:
        """Any server may have Anthropic's counting route; only llama.cpp is known to have the others."""
        return path not in self.api.lacking and (self.is_llamacpp or path.endswith("/count_tokens"))

    async def count_at(self, path: str, request: Json) -> int | None:
        counted = number(await self.api.post(self.prefix + path, request), "input_tokens")
        if counted is None:
            self.api.lacking.add(path)
        return counted

    async def is_loaded(self) -> bool:
        """Whether a request now would load no model. False unless that is known."""
        return False

    async def slot_states(self) -> list[Json]:
        return []

    async def render(self, chat_request: Json) -> str | None:
        return None

    async def count(self, chat_request: Json) -> int | None:
        return None
