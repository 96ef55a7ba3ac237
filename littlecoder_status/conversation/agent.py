"""What a request's way needs of the wire. `proxy/exchange.py` supplies it."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from ..dialects.reader import Reader
from ..dialects.values import Json
from ..watchdog.model import Reply
from ..watchdog.reply.copies import AgentsCopy
from ..watchdog.reply.problems import Prefix
from ..watchdog.reply.watch import Watch
from .turn import Outgoing


class ServerResponse(Protocol):
    """The server's response to one attempt, on its way to the agent."""

    reader: Reader
    is_a_stream: bool

    async def relay(self, watch: Watch) -> None:
        """Pass on what the watch releases, until the response ends or the watch stops it."""

    async def hang_up(self) -> None:
        """Stop the server's work on it."""

    async def finish(self) -> None:
        """Give the agent all that was held back."""


class Agent(Protocol):
    """The agent that waits for a reply."""

    copy: AgentsCopy

    def expect_a_wait(self) -> None:
        """Keep it from giving up while lcs does slow work."""

    def forward(self, outgoing: Outgoing) -> AbstractAsyncContextManager[ServerResponse]:
        """Send a request to the server, and wait until the response begins."""

    def go_back_to(self, prefix: Prefix, note: str) -> None:
        """Make the next response read as the rest of the reply. The note is for text that cannot be taken back."""

    async def end_with(self, reply: Reply, last_try: Reader) -> None:
        """Give the agent the rest of this reply, in the place of the server's."""

    async def pass_through(self, body: Json) -> None:
        """Forward this body, and give the agent the response as it is."""
