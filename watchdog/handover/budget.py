"""Shares the handover's room. Each thing that could be kept has several forms, and the room goes to them by rank."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from ..messages import byte_length

SEPARATOR = "\n\n"


class Rank(IntEnum):
    """How much a form is worth. The most valuable comes first."""

    ALWAYS = auto()  # both ends of the latest message, whatever the room
    ESSENTIAL = auto()  # the latest message, pins, the summary, and commands that are still running
    GIST = auto()  # the shortest form of each recent thing
    RECENT = auto()  # the last three answers, and the words of the task in hand
    WORDS = auto()  # what the user typed, under the question that it answers
    RULES = auto()
    STEPS = auto()
    OLD = auto()  # a short form of each old task
    BULK = auto()  # the rest of those tasks, and pasted text


class Form(NamedTuple):
    """One way to write a thing, whole or shortened."""

    rank: Rank
    text: str


@dataclass(frozen=True)
class Keep:
    """One thing that a handover could keep, such as a message or a list of calls."""

    what: str
    """The noun that names it if it is left out."""
    forms: tuple[Form, ...]
    """The smallest form comes first."""


class _Candidate(NamedTuple):
    """One form of one keep, which competes for the room."""

    form: Form
    level: int
    """The form's index among those of its keep."""
    position: int
    """The keep's index. A newer keep has a higher one."""


def _priority(candidate: _Candidate) -> tuple[Rank, int, int]:
    """Sort by rank. Within a rank, smaller forms come first, and then newer things."""
    return candidate.form.rank, candidate.level, -candidate.position


def choose(keeps: list[Keep], room: int) -> list[str]:
    """Return the text of each keep within `room` bytes in all. A keep that is left out gets an empty text."""
    candidates = [
        _Candidate(form, level, position)
        for position, keep in enumerate(keeps)
        for level, form in enumerate(keep.forms)
    ]
    chosen = [""] * len(keeps)
    used = 0
    for form, _, position in sorted(candidates, key=_priority):
        growth = _size(form.text) - _size(chosen[position])
        # The server has to read all that is kept, so old things may fill only half of the room.
        limit = room if form.rank < Rank.OLD else room // 2
        if form.rank == Rank.ALWAYS or 0 < growth <= limit - used:
            chosen[position] = form.text
            used += growth
    return chosen


def size_of_the_essentials(keeps: list[Keep]) -> int:
    """Return the bytes that the essential keeps take when they are whole."""
    return sum(_size(keep.forms[-1].text) for keep in keeps if keep.forms[-1].rank <= Rank.ESSENTIAL)


def _size(text: str) -> int:
    return byte_length(text) + len(SEPARATOR) if text else 0
