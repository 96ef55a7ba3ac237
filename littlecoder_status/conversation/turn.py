"""One request of a conversation, as far as it has come on its way. way.py has the steps."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..dialects.base import Reader
from ..dialects.values import Json
from ..probes.overflow import Overflow
from ..probes.server import Server
from ..store.records import Conversation
from ..watchdog.history import History
from ..watchdog.mend import ExtraMend
from ..watchdog.meter import Usage
from ..watchdog.summary import NoSummary
from .draft import Draft
from .journal import Journal
from .occasion import Occasion
from .service import LastExchange, Memory, Service


@dataclass(frozen=True)
class Outgoing:
    body: Json
    extras: Json = field(default_factory=dict)
    """Options that we add only to hear more from the server. What they bring about is kept from the agent."""
    output_limit: int | None = None


@dataclass(frozen=True)
class Setback:
    """Why the last attempt was of no use."""

    overflow: Overflow | None = None
    cut_reply: int | None = None
    """A reply ran into the end of the window after this many tokens."""
    needs_mending: bool = False
    extra_mends: frozenset[ExtraMend] = frozenset()
    wasted: str = ""
    """If the server has worked on it: the cause, for the user."""


@dataclass
class Turn:
    service: Service
    journal: Journal
    draft: Draft
    history: History
    outgoing: Outgoing
    on_wait: Callable[[], None] = lambda: None
    """Called when the agent will have to wait."""
    server: Server | None = None
    slot: Json = field(default_factory=dict)
    """The options that keep our own requests in the conversation's slot."""
    most_tokens: int = 0
    """The most that the outgoing prompt can have."""

    number: int = 0
    """Among all of this proxy's requests."""
    asks_for_a_summary: bool = False
    sent_at: float = 0
    retries: int = 0
    refused_mends: list[frozenset[ExtraMend]] = field(default_factory=list)
    has_wasted_a_reply: bool = False
    summary_failure: NoSummary | None = None
    read_ahead: list[Usage] = field(default_factory=list)
    """What the server read of this prompt beforehand, for the sake of checkpoints."""
    own_answer: Reader | None = None
    """To the latest request that lcs made for itself."""
    recorded: Reader | None = None
    before: Conversation | None = None
    """The conversation as it was before the response was recorded."""
    exchange: LastExchange | None = None

    @property
    def occasion(self) -> Occasion:
        return self.journal.occasion

    @property
    def memory(self) -> Memory:
        return self.service.memory(self.journal.conversation.id)

    @property
    def limit_must_fit(self) -> bool:
        return self.memory.limit_must_fit or (self.server is not None and self.server.limit_must_fit)

    def learn_from(self, reader: Reader) -> None:
        if reader.made_a_checkpoint is not None:
            self.memory.needs_checkpoints = reader.made_a_checkpoint

    def go_on_with(self, history: History, *, counts_as_compaction: bool = False) -> None:
        """Each change is stored before it is used."""
        if history is not self.history:
            self.journal.keep(self.history, history, counts_as_compaction=counts_as_compaction)
            self.history = history
