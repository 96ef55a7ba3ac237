"""Writes the stream that the agent gets, so that it reads as one reply with one end however many tries it took."""

from abc import ABC, abstractmethod

from ..watchdog.model import Reply
from .reader import Reader
from .values import Json


class Writer(ABC):
    """The writer of one response to the agent.

    A first try is relayed as the server wrote it. From a second try on, the writer makes every event itself.
    """

    def __init__(self, request: Json) -> None:
        self._request = request

    @abstractmethod
    def saw(self, value: Json) -> None:
        """Take note of an event of the server's that the agent has had, such as one that opens a block."""

    def adapted(self, event: bytes) -> bytes:
        """Return an event of the server's as it has to read if a keep-alive has begun the stream."""
        return event

    @abstractmethod
    def keep_alive(self) -> bytes:
        """Return an event that shows the stream to be alive, and adds nothing."""

    @abstractmethod
    def write(self, reasoning: str, text: str) -> bytes:
        """Return the events that add to the reply. No reasoning may follow text."""

    @abstractmethod
    def end(self, reply: Reply, last_try: Reader) -> bytes:
        """Return the reply's calls and its end. `reply` is all of the agent's copy, and the rest has been written."""

    @abstractmethod
    def whole(self, reply: Reply, last_try: Reader) -> Json:
        """Return the body of a response that is not streamed."""
