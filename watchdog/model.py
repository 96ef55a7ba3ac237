"""What the watchdog may ask of the model's server. The proxy supplies the answers."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from .messages import Message


@dataclass
class Reply:
    text: str = ""
    call_id: str | None = None
    """The id of the first tool call, if it made any."""
    error: str | None = None


class Model(Protocol):
    """Each method takes the messages that follow the request's own system prompt and tools."""

    async def count(self, view: list[Message]) -> int: ...

    async def render(self, view: list[Message]) -> str | None:
        """The prompt as the chat template writes it, if the server can tell."""

    async def summarise(self, view: list[Message], output_limit: int) -> Reply: ...


async def last_passing(candidates: Sequence[int], passes: Callable[[int], Awaitable[bool]]) -> int | None:
    """Bisect, since each test may cost a request. The candidates that pass must come first."""
    low, high = 0, len(candidates)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if await passes(candidates[middle]) else (low, middle)
    return candidates[low - 1] if low else None
