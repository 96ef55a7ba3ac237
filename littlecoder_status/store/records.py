"""The store's rows."""

from dataclasses import dataclass
from typing import Literal

from ..watchdog.identity import Marks
from ..watchdog.meter import Usage
from ..watchdog.policy import State

Command = Literal["compact", "clear"]
ResponseKind = Literal["turn", "summary"]


@dataclass
class Conversation:
    id: str
    marks: Marks
    run: str = ""
    """The proxy process that served it last."""
    header: str | None = None
    """A digest of the id that the agent gives it."""
    nested: bool = False
    """It is a sub-agent's."""
    metered_only: bool = False
    title: str = ""
    started: float = 0
    active: float = 0
    first_reply: str | None = None
    awaits_tools: bool = False
    highest_limit: int = 0
    base_key: str | None = None
    """Names the latest prompt that the server counted: `base_length` messages, `base_tokens` tokens."""
    base_length: int = 0
    base_tokens: int = 0
    model: str | None = None
    thinking: str | None = None
    n_ctx: int | None = None
    n_ctx_source: str | None = None
    watchdog: State = "armed"
    pending: Command | None = None
    activity: str | None = None
    activity_until: float = 0
    """Renewed while the activity lasts, so that a killed proxy leaves no false state."""
    turns: int = 0
    responses: int = 0
    """This and what follows start again at a clear."""
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cache_hit: float | None = None
    context_tokens: int | None = None
    compactions: int = 0
    trims: int = 0


@dataclass(frozen=True)
class Response:
    turn: int
    kind: ResponseKind
    n_ctx: int
    compact_at: float | None
    usage: Usage


@dataclass(frozen=True)
class Event:
    turn: int
    kind: str
    text: str
    tokens: int | None = None
    seconds: float | None = None
