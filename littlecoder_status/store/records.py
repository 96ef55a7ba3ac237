"""What the store holds of a conversation. rows.py says under which names."""

from dataclasses import dataclass, field
from typing import Literal

from ..watchdog.history.refused import ExtraMend
from ..watchdog.meter import Usage
from ..watchdog.state import State

Command = Literal["compact", "clear"]
ResponseKind = Literal["turn", "summary", "checkpoint", "wasted", "idle", "side"]
"""A wasted reply is one that ran into the end of the window. Side requests are not in the totals."""


@dataclass(frozen=True)
class Visit:
    """A visit records how a conversation's latest request came."""

    active: float = 0
    run: str = ""
    """This is the proxy process that served it."""
    agent: str | None = None
    """This is the command that `lcs run` had started."""
    header: str | None = None
    """This is a digest of the id that the agent gave it."""
    reason: str | None = None
    """This says why it was taken for this conversation's."""
    newest_mark: str | None = None
    tip: str | None = None
    """This names its branch."""
    folder: str | None = None
    """This is where `lcs run` was started."""
    profile: str | None = None
    system: str = ""
    tools: str | None = None
    whole_system: str | None = None
    """These three are digests: of the system prompt's first words, of the tools, and of the whole system prompt."""
    nested: bool = False
    """It is a sub-agent's."""
    side: bool = False
    """So far it is only a side request, such as one for a title."""
    metered_only: bool = False


@dataclass(frozen=True)
class Serving:
    """These are the model and the window of the latest request."""

    model: str | None = None
    thinking: str | None = None
    n_ctx: int | None = None
    n_ctx_source: str | None = None
    highest_limit: int = 0
    """This is the highest output limit that the agent has asked for."""


@dataclass(frozen=True)
class LastTurn:
    """This is what the server reported of the latest turn."""

    relayed: str | None = None
    """This names its reply, if that came whole."""
    response_id: str | None = None
    """This is a digest of the id by which a request may continue it."""
    awaits_tools: bool = False
    cache_hit: float | None = None
    context_tokens: int | None = None
    prompt_key: str | None = None
    """This names its prompt, which had `prompt_length` messages and `prompt_tokens` tokens."""
    prompt_length: int = 0
    prompt_tokens: int = 0


@dataclass(frozen=True)
class Totals:
    """The totals start again at a clear."""

    responses: int = 0
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    compactions: int = 0
    trims: int = 0


@dataclass(frozen=True)
class Activity:
    text: str | None = None
    until: float = 0
    """This is renewed while the activity lasts, so that a killed proxy leaves no false state."""


@dataclass(frozen=True)
class Conversation:
    id: str
    title: str
    started: float
    visit: Visit
    serving: Serving = field(default_factory=Serving)
    last_turn: LastTurn = field(default_factory=LastTurn)
    totals: Totals = field(default_factory=Totals)
    activity: Activity = field(default_factory=Activity)
    turns: int = 0
    watchdog: State = "armed"
    pending: Command | None = None
    focus: str = ""
    """This is what a pending `lcs compact` wants the summary to keep."""
    extra_mends: frozenset[ExtraMend] = frozenset()
    """Its server has turned out to need these."""
    revision: str | None = None
    """This is the id of the current revision, on the branch of the latest request."""
    agents_summary: str | None = None
    """This is an excerpt of the summary that the agent has just had written for its own compaction."""
    refusal: str | None = None
    """This says why its latest request got no reply, in a few words."""
    repeats: int = 0
    """If its latest request was in a loop, the same result had come this many times."""
    proxy_watches: bool | None = True
    """This says whether the running proxy has its watchdog on. It is None if none is running."""


@dataclass(frozen=True)
class Response:
    turn: int
    kind: ResponseKind
    n_ctx: int
    compact_at: float | None
    usage: Usage
    at: float = 0
    """This is when it ended."""
    seconds: float | None = None
    """This is how long the server took over it."""
    awaits_tools: bool | None = None
    parts: dict[str, int] | None = None
    """These are the tokens of each kind of part in its context."""
    kept_out: int = 0
    """The agent's request had about this many more tokens than the one that lcs sent."""

    @property
    def began(self) -> float:
        return self.at - (self.seconds or 0)


@dataclass(frozen=True)
class Item:
    """An item is one of the largest things in a context."""

    part: str
    label: str
    tokens: int


@dataclass(frozen=True)
class OfferedTool:
    """This is one of the tools that a request offered."""

    name: str
    namespace: str | None
    size: int
    """This is how many bytes of it the model reads."""
    saved: int
    """This is how many bytes shrinking took from it."""
    form: str | None
    """This is the form that it was shrunk to, if any."""
    is_dropped: bool
    """The server is known to keep it from the model."""


@dataclass(frozen=True)
class Contents:
    """This is what fills a context. The whole is the server's count, and its shares are estimated."""

    parts: dict[str, int]
    largest: list[Item]
    dropped: list[tuple[str, str, int]]
    """These are the anchor and the place of each dropped output."""
    tools: tuple[OfferedTool, ...] | None = None
    """This is None if they were not recorded, as by an earlier version."""
    called: frozenset[str] = frozenset()
    """These are the names of the offered tools that the agent's history has a call of."""
