"""The values that a request's way passes along. None of them changes: a step returns a new one."""

from dataclasses import dataclass, field

from ..dialects.values import Json
from ..probes.overflow import Overflow
from ..probes.server import Server
from ..store.records import Conversation
from ..store.revisions import Revision
from ..watchdog.history.history import History
from ..watchdog.history.loops import Loop
from ..watchdog.history.refused import ExtraMend
from ..watchdog.ladder.summary import NoSummary
from ..watchdog.meter import Usage
from ..watchdog.model import Reply
from ..watchdog.reply.problems import Prefix
from ..watchdog.reply.remedies import Rescue
from ..watchdog.transcript.clock import HeldClock
from ..watchdog.transcript.identity import Reason
from ..watchdog.transcript.transcript import Transcript
from ..watchdog.window import Window
from .draft import Draft
from .occasion import Occasion


@dataclass(frozen=True)
class Turn:
    """One request of a conversation, as the agent sent it or is expected to send it."""

    draft: Draft
    unedited: History
    identified: Conversation
    """The conversation as it was when the request came."""
    occasion: Occasion
    reason: Reason | None = None
    """Why the request was taken for this conversation's."""
    agents_compaction: str | None = None
    """The line for the log, if the agent has just replaced its history."""
    slot: Json = field(default_factory=dict)
    """The options that keep lcs's own requests in the conversation's slot."""
    held_clock: HeldClock | None = None

    @property
    def conversation_id(self) -> str:
        return self.identified.id

    @property
    def transcript(self) -> Transcript:
        return self.unedited.transcript


@dataclass(frozen=True)
class LastExchange:
    """A conversation's latest request and its reply, kept for the work between requests."""

    conversation: Conversation
    draft: Draft
    unedited: History
    reply: Reply
    server: Server
    window: Window


@dataclass(frozen=True)
class Setback:
    """Why a response was of no use, and so what the next attempt has to do better."""

    overflow: Overflow | None = None
    truncated_after: int | None = None
    """The tokens after which the reply ran into the end of the window."""
    extra_mends: frozenset[ExtraMend] = frozenset()
    error: str = ""
    """The server's refusal that the further mends are for."""
    is_an_outage: bool = False
    rescue: Rescue | None = None
    """What is done about a reply that went wrong."""


@dataclass(frozen=True)
class Outgoing:
    """The request that goes to the server."""

    body: Json
    extras: Json = field(default_factory=dict)
    """Options that only make the server report more. The events that they add are kept from the agent."""
    output_limit: int | None = None
    prefix: Prefix = field(default_factory=Prefix)
    """The beginning of the reply, if the model is to go on from one."""


@dataclass(frozen=True)
class Fitted:
    """What fitting a request has found and done."""

    most_tokens: int = 0
    """An upper bound on the prompt's size, or 0 if none is known."""
    is_estimated: bool = False
    compaction: Revision | None = None
    summary_failure: NoSummary | None = None
    read_ahead: tuple[Usage, ...] = ()
    """What the server has read of the prompt beforehand, for the sake of checkpoints."""


@dataclass(frozen=True)
class Attempt:
    """One try at getting a turn its reply. The server and its window can change between two."""

    turn: Turn
    conversation: Conversation
    server: Server
    window: Window
    draft: Draft
    """The request with the opening that the model is to get, which may be older than the agent's."""
    history: History
    outgoing: Outgoing
    setbacks: tuple[Setback, ...] = ()
    """What went wrong with the earlier attempts, oldest first."""
    sibling_branches: tuple[str, ...] = ()
    """The branches that had forked at the newest reply before. New edits must not apply to them."""
    fitted: Fitted = field(default_factory=Fitted)
    loop: Loop | None = None
    """The loop of calls that the model is in."""

    @property
    def number(self) -> int:
        """The turn's number in its conversation."""
        return self.conversation.turns + 1

    @property
    def setback(self) -> Setback:
        """The latest setback. It is blank for a first attempt."""
        return self.setbacks[-1] if self.setbacks else Setback()

    @property
    def retries(self) -> int:
        """The number of earlier attempts. Mends, rescues and outages do not count: they run out by themselves."""
        return sum(
            1 for setback in self.setbacks if not (setback.extra_mends or setback.rescue or setback.is_an_outage)
        )

    @property
    def rescues(self) -> list[Rescue]:
        return [setback.rescue for setback in self.setbacks if setback.rescue]

    @property
    def rescue(self) -> Rescue | None:
        """The rescue that this attempt carries out."""
        return self.rescues[-1] if self.rescues else None

    @property
    def tried_mends(self) -> list[frozenset[ExtraMend]]:
        return [setback.extra_mends for setback in self.setbacks if setback.extra_mends]

    @property
    def limit_must_fit(self) -> bool:
        """Whether the server refuses a request whose prompt and output limit together exceed the window."""
        return self.server.learnt.limit_must_fit or self.server.limit_must_fit
