"""The handover's one budget: each thing that could be kept has forms, and the room goes to them by rank."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from .messages import byte_length

SEPARATOR = "\n\n"


class Rank(IntEnum):
    """The best comes first."""

    ALWAYS = auto()  # both ends of the latest message, whatever the room
    ESSENTIAL = auto()  # the latest message, pins, the summary, and commands that are still running
    GIST = auto()  # the least of each recent thing
    RECENT = auto()  # the last three answers, and the words of the task in hand
    WORDS = auto()  # what the user typed, under the question that it answers
    RULES = auto()
    STEPS = auto()
    OLD = auto()  # a little of each task of long ago
    BULK = auto()  # the rest of those tasks, and pasted text


class Form(NamedTuple):
    rank: Rank
    text: str


@dataclass(frozen=True)
class Keep:
    what: str
    """A noun for it, to name it by if it is left out."""
    forms: tuple[Form, ...]
    """Smallest first."""


def choose(keeps: list[Keep], room: int) -> list[str]:
    """The text of each, or "" if it is left out. Within a rank, smaller forms come first, and then newer things."""
    offers = [
        (form.rank, level, -position, form.text)
        for position, keep in enumerate(keeps)
        for level, form in enumerate(keep.forms)
    ]
    chosen, taken = [""] * len(keeps), 0
    for rank, _, from_the_end, text in sorted(offers):
        more = _size(text) - _size(chosen[-from_the_end])
        # The server has to read all that is kept, and what is old is not worth a full handover.
        if rank == Rank.ALWAYS or 0 < more <= (room if rank < Rank.OLD else room // 2) - taken:
            chosen[-from_the_end], taken = text, taken + more
    return chosen


def size_of_the_essentials(keeps: list[Keep]) -> int:
    return sum(_size(keep.forms[-1].text) for keep in keeps if keep.forms[-1].rank <= Rank.ESSENTIAL)


def _size(text: str) -> int:
    return byte_length(text) + len(SEPARATOR) if text else 0
