"""What lcs can ask of a server. The base class stands for one that is not recognised."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from .api import Api, Json, number


@dataclass
class Learnt:
    """What a server's responses have shown of one of its models. It outlasts each probe."""

    limit_must_fit: bool = False
    """Whether it has refused a prompt that fits, because of the output limit."""
    needs_checkpoints: bool | None = None
    """Whether the model is hybrid or has a sliding window; None until the server has shown it."""
    counts_cache_twice: bool = False
    """Whether its input tokens on the Messages API include the cached ones."""
    refuses_to_continue: set[str] = field(default_factory=set)
    """The routes on which it has refused a request that ends with the beginning of a reply."""
    prints_signatures: dict[str, bool] = field(default_factory=dict)
    """The result of `Server.prints_signatures` for each chat template that was tried."""


@dataclass(frozen=True)
class Traits:
    """How a kind of server is known to behave. The defaults promise nothing."""

    reports_progress: bool = False
    """Whether it streams its progress and its speed when asked."""
    reads_ahead: bool = False
    """Whether it can be made to read a prompt into its cache, and to save a checkpoint there."""
    counts_every_api: bool = False
    """Whether it may have a counting route for each API, and not only Anthropic's."""
    reports_truly: bool = False
    """Whether its usage can be trusted, and an overflow is always an error."""
    has_a_thinking_budget: bool = False
    """Whether it can close the model's thought after a number of tokens, without a change to the prompt."""
    takes_only_functions: bool = False
    """Whether it silently leaves out the tools that are not functions."""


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
    """Whether it may silently drop what does not fit."""
    limit_must_fit: ClassVar[bool] = False
    """Whether it may refuse a request whose prompt plus output limit exceeds the window."""

    @property
    def traits(self) -> Traits:
        return Traits()

    @classmethod
    async def probe(cls, api: Api, model: str | None) -> "Server | None":
        """Return the server if it is of this kind, and otherwise None."""
        return None

    @property
    def prefix(self) -> str:
        """The path under which the model's own server has its routes."""
        return ""

    def may_count_at(self, path: str) -> bool:
        return path not in self.api.lacking and (self.traits.counts_every_api or path.endswith("/count_tokens"))

    async def count_at(self, path: str, request: Json) -> int | None:
        counted = number(await self.api.post(self.prefix + path, request), "input_tokens")
        if counted is None:
            self.api.lacking.add(path)
        return counted

    async def is_loaded(self) -> bool:
        """Return whether the model is known to be loaded, so that a request now would not load it."""
        return False

    async def would_load(self, model: str) -> bool:
        """Return whether probing this server for that model might load it."""
        return False

    async def slot_states(self) -> list[Slot]:
        return []

    async def render(self, chat_request: Json) -> str | None:
        return None

    async def prints_signatures(self) -> bool | None:
        """Return whether its template can show a line of text for a tool, or None if it could not be asked."""
        return None if self.api.unanswered else False

    async def options_against_thinking(self, chat_request: Json, slack: int) -> Json:
        """Return options that keep the model from thinking, and change only the prompt's last `slack` characters."""
        return {}

    async def count(self, chat_request: Json) -> int | None:
        return None
