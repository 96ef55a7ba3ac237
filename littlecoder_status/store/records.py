"""What the store holds of a conversation. rows.py says under which names."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ..line import WindowSource
from ..watchdog.meter import Usage
from ..watchdog.state import State

if TYPE_CHECKING:
    from ..watchdog.history.refused import ExtraMend

Command = Literal["compact", "clear"]
ResponseKind = Literal["turn", "summary", "checkpoint", "wasted", "idle", "side"]
"""A try that another had to follow is "wasted", even if a part of it was kept. Side requests are not in the totals."""


@dataclass(frozen=True)
class Visit:
    """How a conversation's latest request came."""

    active: float = 0
    run: str = ""
    """The proxy process that served it."""
    agent: str | None = None
    """The command that `lcs run` had started."""
    header: str | None = None
    """A digest of the id that the agent gave it."""
    reason: str | None = None
    """Why it was taken for this conversation's."""
    newest_mark: str | None = None
    tip: str | None = None
    """The name of its branch."""
    folder: str | None = None
    """Where `lcs run` was started."""
    profile: str | None = None
    system: str = ""
    tools: str | None = None
    whole_system: str | None = None
    """Like the two above, a digest. `system` covers only the system prompt's first words."""
    nested: bool = False
    """Whether it is a sub-agent's."""
    side: bool = False
    """Whether so far it is only a side request, such as one for a title."""
    metered_only: bool = False


@dataclass(frozen=True)
class Serving:
    """The model and the window of the latest request."""

    model: str | None = None
    thinking: str | None = None
    n_ctx: int | None = None
    n_ctx_source: WindowSource | str | None = None
    """Where the window is from. A plain string names a route of the server's."""
    highest_limit: int = 0
    """The highest output limit that the agent has asked for."""

    @property
    def window_is_assumed(self) -> bool:
        return self.n_ctx_source == WindowSource.ASSUMED


@dataclass(frozen=True)
class LastTurn:
    """What the server reported of the latest turn."""

    relayed: str | None = None
    """The name of its reply, if that came whole."""
    response_id: str | None = None
    """A digest of the id by which a request may continue it."""
    awaits_tools: bool = False
    cache_hit: float | None = None
    context_tokens: int | None = None
    prompt_key: str | None = None
    """The name of its prompt, which had `prompt_length` messages and `prompt_tokens` tokens."""
    prompt_length: int = 0
    prompt_tokens: int = 0
    ended_by_lcs: str | None = None
    """Why lcs ended its reply, in a few words, if it did."""


@dataclass(frozen=True)
class Totals:
    """A conversation's totals. They start again at a clear."""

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
    """When it lapses. The proxy renews it, so that a killed one leaves no false state."""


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
    """What a pending `lcs compact` wants the summary to keep."""
    extra_mends: frozenset["ExtraMend"] = frozenset()
    """The further mends that its server has turned out to need."""
    revision: str | None = None
    """The id of the current revision, on the branch of the latest request."""
    agents_summary: str | None = None
    """An excerpt of the summary that the agent has just had written for its own compaction."""
    refusal: str | None = None
    """Why its latest request got no reply, in a few words."""
    repeats: int = 0
    """How often the same result had come, if its latest request was in a loop."""
    proxy_watches: bool | None = True
    """Whether the running proxy has its watchdog on; None if no proxy is running."""


@dataclass(frozen=True)
class Response:
    turn: int
    kind: ResponseKind
    n_ctx: int
    compact_at: float | None
    usage: Usage
    at: float = 0
    """When it ended."""
    seconds: float | None = None
    """How long the server took over it."""
    awaits_tools: bool | None = None
    parts: dict[str, int] | None = None
    """The tokens of each kind of part in its context."""
    kept_out: int = 0
    """About how many more tokens the agent's request had than the one that lcs sent."""
    ran_away: bool = False
    """Whether the model repeated itself in it until it was stopped."""

    @property
    def began(self) -> float:
        return self.at - (self.seconds or 0)


@dataclass(frozen=True)
class Item:
    """One of the largest things in a context."""

    part: str
    label: str
    tokens: int


@dataclass(frozen=True)
class OfferedTool:
    """One of the tools that a request offered."""

    name: str
    namespace: str | None
    size: int
    """How many bytes of it the model reads."""
    saved: int
    """How many bytes shrinking took from it."""
    form: str | None
    """The form that it was shrunk to, if any."""
    is_dropped: bool
    """Whether the server is known to keep it from the model."""


@dataclass(frozen=True)
class Contents:
    """What fills a context. The whole is the server's count, and its shares are estimated."""

    parts: dict[str, int]
    largest: list[Item]
    dropped: list[tuple[str, str, int]]
    """The anchor and the place of each dropped output."""
    tools: tuple[OfferedTool, ...] | None = None
    """The tools that were offered; None if an earlier release did not record them."""
    called: frozenset[str] = frozenset()
    """The names of the offered tools that the agent's history has a call of."""
