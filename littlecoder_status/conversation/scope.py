"""All that the steps of a turn can change. A function that takes no scope changes nothing."""

import asyncio
import time
from collections.abc import Callable

from ..dialects.reader import Reader
from ..store.events import EventKind
from ..store.records import Conversation, LastTurn, Response, ResponseKind
from ..watchdog.window import Window
from .journal import Journal
from .occasion import Occasion
from .service import Service
from .turn import Turn


class Scope:
    """The store, the journal and the memory of one conversation, as one turn may use them."""

    def __init__(
        self, service: Service, conversation_id: str, occasion: Occasion, on_wait: Callable[[], None] = lambda: None
    ) -> None:
        """`on_wait` is called when the agent will have to wait."""
        self.service = service
        self.settings = service.settings
        self.conversation_id = conversation_id
        self.occasion = occasion
        self.on_wait = on_wait
        self.memory = service.memories.of(conversation_id)
        # Under `lcs run`, a waiting command and the proxy share a screen, so only the command speaks.
        say = _say_nothing if occasion.has_a_command and service.wrapped else service.say
        self.journal = Journal(service.store, conversation_id, self.memory.told, say, service.warn)

        self.store = service.discarding_store if occasion.is_side else service.store
        """Where changes to the conversation go. Those of a side request are discarded."""
        self.changes = Journal(self.store, conversation_id, set(), _say_nothing, _say_nothing)
        """The journal that tells of those changes, and so is silent for a side request."""
        if not occasion.is_side:
            self.changes = self.journal

        self.own_responses: list[Reader] = []
        """The responses to the requests that lcs makes for itself. The last may be under way."""
        self.requests_at_the_start = service.requests
        self.seconds_of_outage = 0.0
        """How long the turn has waited for a server that was away."""
        self.has_ended = asyncio.Event()

    def conversation(self, turn: Turn) -> Conversation:
        """Read the turn's conversation again, since commands and other requests may have changed it."""
        return self.store.get(self.conversation_id) or turn.identified

    def add_to_the_totals(
        self,
        kind: ResponseKind,
        reader: Reader,
        window: Window,
        last_turn: LastTurn | None = None,
        *,
        ran_away: bool = False,
    ) -> None:
        response = Response(
            self.journal.turn_number,
            self.occasion.counts_as or kind,
            window.tokens,
            window.compact_at,
            reader.usage,
            time.time() - (time.monotonic() - reader.sent_at) + reader.seconds,
            reader.seconds,
            awaits_tools=last_turn.awaits_tools if last_turn else None,
            ran_away=ran_away,
        )
        self.service.store.add_response(self.conversation_id, response, last_turn)

    def tell_of_a_refusal(self, in_short: str, text: str) -> None:
        if self.occasion.is_side:
            self.journal.log(EventKind.SIDE_REQUEST, f"A side request failed. {text}")
            return
        self.store.set_refusal(self.conversation_id, in_short)
        self.journal.log(EventKind.REFUSAL, text)
        self.service.warn(text)


def _say_nothing(text: str) -> None:
    pass
