"""What to do when the server's answer shows that the request was not good enough."""

from ..dialects.base import Reader
from ..probes.overflow import read_overflow
from .turn import Turn

MOST_RETRIES = 3


class Setbacks:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._retries = 0

    def holds_back(self, reader: Reader) -> bool:
        """Whether the stream's latest event has to wait until `wants_a_retry` has been asked."""
        return reader.finished or reader.reply.error is not None

    async def wants_a_retry(self, reader: Reader) -> bool:
        """Asked when an answer has ended. If so, the turn has a better request to send."""
        turn, refused = self._turn, self._turn.outgoing
        if self._retries == MOST_RETRIES:
            return False
        self._retries += 1
        if overflow := read_overflow(reader.reply.error or ""):
            await turn.prepare(overflow)
        elif turn.server and turn.server.cuts_prompts and not turn.server.window:
            await turn.probe()  # they have a window only once a request has loaded the model
        return turn.outgoing != refused
