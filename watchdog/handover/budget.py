"""Shares the handover's room. Each thing that could be kept has several forms, and the room goes to them by rank."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from .. import prompts
from ..history.cuts import both_ends, halving
from ..messages import byte_length

SEPARATOR = "\n\n"


class Rank(IntEnum):
    """How much a form is worth. The most valuable comes first."""

    ALWAYS = auto()  # both ends of the latest message, whatever the room
    ESSENTIAL = auto()  # the latest message, pins, the summary, running commands, and dialogue that no summary covers
    GIST = auto()  # the shortest form of each recent thing
    RECENT = auto()  # the last three answers, and the words of the task in hand
    WORDS = auto()  # what the user typed, under the question that it answers
    ACTIONS = auto()  # what the last three tasks changed and did
    RULES = auto()
    STEPS = auto()
    EDITS = auto()  # the text that the model wrote most recently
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
    """The smallest form comes first, and the whole one last."""
    is_optional: bool = False
    """If it is left out, the handover does not say so."""

    @property
    def whole(self) -> str:
        return self.forms[-1].text


def ranked(what: str, heading: str, forms: list[Form]) -> Keep:
    """Make a keep of a text under a heading. The last of the forms is the whole text."""
    *shorter, whole = forms
    written = [Form(form.rank, f"{heading}{prompts.SHORTENED}\n{form.text}") for form in shorter]
    return Keep(what, (*written, Form(whole.rank, f"{heading}\n{whole.text}")))


def essential(what: str, heading: str, text: str, least: Rank = Rank.ESSENTIAL) -> Keep:
    """Make a keep that is shortened only on the last rungs, and then no more than it must be."""
    shortest, *larger = [both_ends(text, size) for size in sorted(halving(min(byte_length(text), 2**20)))]
    forms = [Form(least, shortest), *(Form(Rank.ESSENTIAL, form) for form in [*larger, text])]
    return ranked(what, heading, forms)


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
        for level, form in enumerate(_no_longer_than_whole(keep))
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


def _no_longer_than_whole(keep: Keep) -> list[Form]:
    """With its notes, the short form of a short text can be the longer one. Then the whole text takes its rank."""
    return [form if _size(form.text) < _size(keep.whole) else Form(form.rank, keep.whole) for form in keep.forms]


def size_of_the_essentials(keeps: list[Keep]) -> int:
    """Return the bytes that the essential keeps take when they are whole."""
    return sum(_size(keep.whole) for keep in keeps if keep.forms[-1].rank <= Rank.ESSENTIAL)


def _size(text: str) -> int:
    return byte_length(text) + len(SEPARATOR) if text else 0
