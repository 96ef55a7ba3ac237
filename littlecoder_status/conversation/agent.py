"""What a request's way needs of the wire. `proxy/exchange.py` supplies it."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from ..dialects.base import Reader
from ..dialects.values import Json
from .turn import Outgoing


class ServerResponse(Protocol):
    """The server's response to one attempt, on its way to the agent."""

    reader: Reader
    is_a_stream: bool

    async def relay(self, must_wait: Callable[[Reader], bool]) -> None:
        """Pass it on as it comes. Its end is held back, and so are the events for which `must_wait` is true."""

    async def finish(self) -> None:
        """Give the agent all that was held back."""

    async def hang_up(self) -> None:
        """Stop the server's work on it."""

    async def abandon(self, *, has_begun_to_act: bool) -> None:
        """Make the agent ready for another reply. After half a call it cannot be, and its connection is broken."""


class Agent(Protocol):
    """The agent that waits for a reply."""

    def expect_a_wait(self) -> None:
        """Keep it from giving up while lcs does slow work."""

    def forward(self, outgoing: Outgoing) -> AbstractAsyncContextManager[ServerResponse]:
        """Send a request to the server, and wait until the response begins."""

    async def pass_through(self, body: Json) -> None:
        """Forward this body, and give the agent the response unread."""

    async def reply(self, text: str) -> None:
        """Reply in the model's place."""
