"""What the watchdog may ask of the model's server. `conversation/` implements it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from .messages import Call, Message


@dataclass
class Reply:
    """The model's output for one request."""

    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    has_ended: bool = False
    """Whether the server has given a reason for its end."""
    stopped_by_itself: bool = False
    """Whether the server says that the model chose to end, and not for a call."""
    stopped_short: bool = False
    """Whether it ran into the output limit, or into the end of the window."""
    error: str | None = None
    id: str | None = None
    """The id by which a later request may continue it."""

    def as_message(self) -> Message:
        return Message("assistant", self.text, tuple(self.calls), reasoning=self.reasoning)


class Model(Protocol):
    """The model's server. A view is the messages after the request's opening, and each method mends it."""

    @property
    def last_read(self) -> list[Message] | None:
        """The view that the server has in its cache, if that is known."""

    async def count(self, view: list[Message]) -> int: ...

    async def render(self, view: list[Message]) -> str | None:
        """Return the prompt as the chat template writes it, or None if the server cannot tell."""

    async def summarise(self, view: list[Message], output_limit: int) -> Reply: ...


async def last_passing(candidates: Sequence[int], passes: Callable[[int], Awaitable[bool]]) -> int | None:
    """Return the last candidate that passes. Those that pass must come first.

    It bisects, since each test may cost a request.
    """
    low = 0
    high = len(candidates)
    while low < high:
        middle = (low + high) // 2
        if await passes(candidates[middle]):
            low = middle + 1
        else:
            high = middle
    return candidates[low - 1] if low else None
