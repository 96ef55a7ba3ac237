"""This is what a request's way needs of the wire. `proxy/exchange.py` supplies it."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from ..dialects.base import Reader
from .turn import Outgoing


class Answer(Protocol):
    """An answer is the server's response to one attempt, on its way to the agent."""

    reader: Reader
    is_a_stream: bool

    async def relay(self, must_wait: Callable[[Reader], bool]) -> None:
        """Pass it on as it comes. Its end is held back, and so are the events for which `must_wait` is true."""

    async def finish(self) -> None:
        """Give the agent all that was held back."""

    async def hang_up(self) -> None:
        """Stop the server's work on it."""

    async def abandon(self, *, has_begun_to_act: bool) -> None:
        """Make the agent ready for another answer. After half a call it cannot be, and its connection is broken."""


class Agent(Protocol):
    """This is the agent that waits for an answer to its request."""

    def expect_a_wait(self) -> None:
        """Keep it from giving up while lcs does slow work."""

    def forward(self, outgoing: Outgoing) -> AbstractAsyncContextManager[Answer]:
        """Send a request to the server, and wait until the answer begins."""

    async def pass_through(self) -> None:
        """Forward its request as it came, and give it the answer."""

    async def reply(self, text: str) -> None:
        """Answer in the model's place."""
