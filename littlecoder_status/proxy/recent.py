"""Reads a request with the help of a recent one. An agent sends its whole history again, and only the end is new."""

from contextlib import suppress
from typing import NamedTuple

from ..dialects.base import Dialect
from ..dialects.values import Json
from ..watchdog.messages import Prompt
from . import limits
from .attachments import SplitBody
from .pieces import PieceParser, Pieces

MOST_REQUESTS = 4
MOST_BYTES = 8_000_000
"""For all the kept requests together. A larger request is parsed afresh, and no copy of it is made or kept."""


class Parsed(NamedTuple):
    body: Json
    warning: str | None
    """Says that the request is near one of our limits."""
    prompt: Prompt | None
    """What the dialect reads in the steadied body, or None if it cannot."""


class _Kept(NamedTuple):
    dialect: Dialect
    size: int
    pieces: Pieces
    prompt: Prompt | None


class RecentRequests:
    """The last few requests. They only save time: a result never depends on what is kept."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []
        """The newest comes first."""

    def read(self, dialect: Dialect, raw: bytes) -> Parsed:
        """Raises Refusal if the body is not a JSON object, or is over a limit."""
        warning = limits.check_size(raw)
        earlier = self._most_like(dialect, len(raw))
        body, pieces = _parse(raw, earlier.pieces)
        prompt = None
        with suppress(Exception):  # whoever needs the prompt then reads it again, and reports the fault
            prompt = dialect.read(dialect.steadied(body), earlier.prompt)
        if pieces:
            self._keep(_Kept(dialect, len(raw), pieces, prompt))
        return Parsed(body, warning, prompt)

    def read_split(self, dialect: Dialect, split: SplitBody) -> Parsed:
        if not split.attachments:
            return self.read(dialect, split.text)
        warning = limits.check_size(split.text, split.size)
        return Parsed(limits.parse(split.text, split.put_back), warning, None)

    def _most_like(self, dialect: Dialect, size: int) -> _Kept:
        """Goes by size, since a conversation grows by little from one request to the next."""
        candidates = [kept for kept in self._kept if kept.dialect is dialect]
        return min(candidates, key=lambda kept: abs(kept.size - size), default=_Kept(dialect, 0, Pieces(), None))

    def _keep(self, request: _Kept) -> None:
        self._kept.insert(0, request)
        while len(self._kept) > MOST_REQUESTS or sum(kept.size for kept in self._kept) > MOST_BYTES:
            self._kept.pop()


def _parse(raw: bytes, earlier: Pieces) -> tuple[Json, Pieces | None]:
    """Leaves all that is large, unusual or wrong to the plain parser, which alone refuses a body."""
    if len(raw) <= MOST_BYTES:
        with suppress(ValueError, RecursionError):
            parser = PieceParser(raw.decode("utf-8", "surrogatepass"), earlier)
            body = parser.parse()
            # The other pieces were checked when they were new. No piece lies deeper than a message does.
            if not limits.nests_too_deep({"messages": parser.new_values}):
                return body, parser.pieces
    return limits.parse(raw), None
