"""The values that a request's way passes along. None of them changes: a step gives a new one."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from ..dialects.base import Reader
from ..dialects.values import Json
from ..probes.overflow import Overflow
from ..probes.server import Server
from ..store import Store
from ..store.records import Conversation
from ..store.revisions import Revision
from ..watchdog.history.history import History
from ..watchdog.history.refused import ExtraMend
from ..watchdog.ladder.summary import NoSummary
from ..watchdog.meter import Usage
from ..watchdog.transcript.identity import Reason
from ..watchdog.transcript.transcript import Transcript
from ..watchdog.window import Window
from .draft import Draft
from .journal import Journal
from .occasion import Occasion
from .service import Memory, Service


@dataclass(frozen=True)
class Turn:
    """A turn is one request of a conversation, as the agent sent it or is expected to send it."""

    service: Service
    draft: Draft
    unedited: History
    identified: Conversation
    """This is the conversation as it was when the request came."""
    occasion: Occasion
    reason: Reason | None = None
    """This says why the request was taken for this conversation's."""
    agents_compaction: str | None = None
    """If the agent has just replaced its history, this says so for the log."""
    request_count: int = 0
    """The proxy had had this many requests when this one came."""
    has_ended: asyncio.Event = field(default_factory=asyncio.Event)
    on_wait: Callable[[], None] = lambda: None
    """This is called when the agent will have to wait."""
    on_own_request: Callable[[Reader], None] = lambda _: None
    """This is given the answer to each request that lcs makes for itself, before that arrives."""
    slot: Json = field(default_factory=dict)
    """These options keep lcs's own requests in the conversation's slot."""

    @property
    def conversation_id(self) -> str:
        return self.identified.id

    @property
    def transcript(self) -> Transcript:
        return self.unedited.transcript

    @property
    def store(self) -> Store:
        return self.service.store

    @property
    def memory(self) -> Memory:
        return self.service.memory(self.conversation_id)

    @property
    def journal(self) -> Journal:
        return Journal(self.service, self.conversation_id, self.occasion)

    def conversation_now(self) -> Conversation:
        """Read it again, since commands and other requests may have changed it."""
        return self.store.get(self.conversation_id) or self.identified


@dataclass(frozen=True)
class Setback:
    """A setback says why an answer was of no use, and so what the next attempt has to do better."""

    overflow: Overflow | None = None
    truncated_after: int | None = None
    """The reply ran into the end of the window after this many tokens."""
    extra_mends: frozenset[ExtraMend] = frozenset()
    error: str = ""
    """This is the server's refusal that the further mends are for."""
    wasted: str = ""
    """If the server has worked in vain, this gives the user the cause."""


@dataclass(frozen=True)
class Outgoing:
    """This is the request that goes to the server."""

    body: Json
    extras: Json = field(default_factory=dict)
    """We add these options only to hear more from the server. The events that they add are kept from the agent."""
    output_limit: int | None = None


@dataclass(frozen=True)
class Fitted:
    """This is what fitting a request has found and done."""

    most_tokens: int = 0
    """The prompt has no more tokens than this. It is 0 if that is not known."""
    is_estimated: bool = False
    compaction: Revision | None = None
    summary_failure: NoSummary | None = None
    read_ahead: tuple[Usage, ...] = ()
    """The server has read this much of the prompt beforehand, for the sake of checkpoints."""


@dataclass(frozen=True)
class Attempt:
    """An attempt is one try at getting a turn answered. The server and its window can change between two."""

    turn: Turn
    conversation: Conversation
    server: Server
    window: Window
    draft: Draft
    """This has the system prompt that the model is to get, which may be older than the agent's."""
    history: History
    outgoing: Outgoing
    setbacks: tuple[Setback, ...] = ()
    """These are what went wrong with the earlier attempts, oldest first."""
    sibling_branches: tuple[str, ...] = ()
    """These branches had forked at our newest reply before. New edits must not apply to them."""
    fitted: Fitted = field(default_factory=Fitted)

    @property
    def number(self) -> int:
        """This is the turn's number in its conversation."""
        return self.conversation.turns + 1

    @property
    def setback(self) -> Setback:
        """This is the latest setback. It is blank for a first attempt."""
        return self.setbacks[-1] if self.setbacks else Setback()

    @property
    def retries(self) -> int:
        """Attempts with further mends do not count, since the mends run out by themselves."""
        return sum(1 for setback in self.setbacks if not setback.extra_mends)

    @property
    def tried_mends(self) -> list[frozenset[ExtraMend]]:
        return [setback.extra_mends for setback in self.setbacks if setback.extra_mends]

    @property
    def limit_must_fit(self) -> bool:
        """It is true if the server refuses a request whose prompt and output limit together exceed the window."""
        return self.server.learnt.limit_must_fit or self.server.limit_must_fit
