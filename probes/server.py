"""Defines what we can ask of a server. The base class stands for one that we do not recognise, and knows nothing."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from .api import Api, Json, number


@dataclass
class Learnt:
    """What a server's answers have shown of one of its models. It outlasts each probe."""

    limit_must_fit: bool = False
    """It has refused a prompt that fits, for the sake of its output limit."""
    needs_checkpoints: bool | None = None
    """The model is a hybrid one, or has a sliding window. It is None until the server has shown it."""
    counts_cache_twice: bool = False
    """On the Messages API, its input tokens include the cached ones."""
    prints_signatures: dict[str, bool] = field(default_factory=dict)
    """This has the answer of `Server.prints_signatures` for each chat template that was tried."""


class Slot(NamedTuple):
    """One of llama-server's slots, with what it tells of its latest task."""

    id: int
    task: int | None
    """The task's number, or None if the slot is unused."""
    is_busy: bool
    written: int
    """The tokens that the task wrote."""
    held: int | None
    """The tokens that the slot holds. Only newer servers report them."""


@dataclass(frozen=True)
class Server:
    api: Api
    model: str | None
    window: int | None = None
    """The loaded window of that model."""
    slots: int = 1
    takes_attachments: bool = True
    """False only if the server says that the model takes nothing but text."""
    learnt: Learnt = field(default_factory=Learnt)

    source: ClassVar[str] = "an unrecognised server"
    truncates_prompts: ClassVar[bool] = False
    """True if it may silently drop what does not fit."""
    limit_must_fit: ClassVar[bool] = False
    """True if it may refuse a request whose prompt plus output limit exceeds the window."""

    @property
    def is_llamacpp(self) -> bool:
        """True for llama.cpp and its forks, which report their progress and their speed when asked."""
        return False

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> "Server | None":
        """Returns the server if it is of this kind, and otherwise None."""
        return None

    @property
    def prefix(self) -> str:
        """The path under which the model's own server has its routes."""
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
        """True if the model is known to be loaded, so that a request now would not load it."""
        return False

    async def would_load(self, model: str) -> bool:
        """True if probing this server for that model might load it."""
        return False

    async def slot_states(self) -> list[Slot]:
        return []

    async def render(self, chat_request: Json) -> str | None:
        return None

    async def prints_signatures(self) -> bool | None:
        """True if its template can show a line of text in the place of a tool. None if it could not be asked."""
        return None if self.api.unanswered else False

    async def count(self, chat_request: Json) -> int | None:
        return None
