"""Shares the handover's room. Each thing that could be kept has several forms, and the room goes to them by rank."""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from .. import prompts
from ..history.cuts import both_ends, halving
from ..messages import byte_length

SEPARATOR = "\n\n"
LIKE_SIZE = 150
"""Messages count as equally long within steps of this many bytes."""
QUOTED = ("message", "answer", "remark")
"""The keeps that hold somebody's own words."""


class Rank(IntEnum):
    """How much a form is worth. The most valuable comes first."""

    ALWAYS = auto()  # pins, and both ends of the latest message, whatever the room
    ESSENTIAL = auto()  # the latest message, the summary, running commands, and dialogue that no summary covers
    GIST = auto()  # the shortest form of each recent thing
    RECENT = auto()  # the last three answers, and the words of the task in hand
    STATEMENTS = auto()  # what the user said without asking for work, which is how standing rules come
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
    """Its forms, from the smallest to the whole."""
    is_optional: bool = False
    """Whether it may be left out without the handover saying so."""

    @property
    def whole(self) -> str:
        return self.forms[-1].text

    @cached_property
    def sized_forms(self) -> list[tuple[Form, int]]:
        """Each form with its size. If its notes make a short form the longer one, the whole text takes its rank."""
        whole = _size(self.whole)
        return [
            (form, size) if (size := _size(form.text)) < whole else (Form(form.rank, self.whole), whole)
            for form in self.forms
        ]


def ranked(what: str, heading: str, forms: list[Form]) -> Keep:
    """Make a keep of a text under a heading. The last of the forms is the whole text."""
    if what in QUOTED:
        forms = [form._replace(text=_apart_from_our_headings(form.text)) for form in forms]
    *shorter, whole = forms
    written = [Form(form.rank, f"{heading}{prompts.SHORTENED}\n{form.text}") for form in shorter]
    return Keep(what, (*written, Form(whole.rank, f"{heading}\n{whole.text}")))


def _apart_from_our_headings(text: str) -> str:
    return prompts.QUOTE.format(text=text) if text.startswith("# ") or "\n# " in text else text


def essential(what: str, heading: str, text: str, least: Rank = Rank.ESSENTIAL) -> Keep:
    """Make a keep that is shortened only on the ladder's last rungs, and then no more than it must be."""
    shortest, *larger = [both_ends(text, size) for size in sorted(halving(min(byte_length(text), 2**20)))]
    forms = [Form(least, shortest), *(Form(Rank.ESSENTIAL, form) for form in [*larger, text])]
    return ranked(what, heading, forms)


def choose(keeps: list[Keep], room: int) -> list[str]:
    """Return the text of each keep within `room` bytes in all. A keep that is left out gets an empty text.

    Forms get room by rank. Within a rank, each keep's smaller forms come first, and then those of newer keeps.
    """
    candidates = defaultdict(list)
    for position in reversed(range(len(keeps))):
        for level, (form, size) in enumerate(keeps[position].sized_forms):
            candidates[form.rank, level].append((size // LIKE_SIZE, position, form.text, size))
    chosen = [""] * len(keeps)
    sizes = [0] * len(keeps)
    used = 0
    for rank, level in sorted(candidates):
        # The server has to read all that is kept, so old things may fill only half of the room.
        limit = room if rank < Rank.OLD else room // 2
        is_always_kept = rank == Rank.ALWAYS
        if rank in (Rank.STATEMENTS, Rank.WORDS):  # a rule is short in any language, and holds however old it is
            candidates[rank, level].sort(key=itemgetter(0))
        for _, position, text, size in candidates[rank, level]:
            growth = size - sizes[position]
            if is_always_kept or 0 < growth <= limit - used:
                chosen[position] = text
                sizes[position] = size
                used += growth
    return chosen


def choose_beside_the_essentials(keeps: list[Keep], room: int) -> list[str]:
    """Return the text of each keep, like `choose`. Essential keeps are whole, and take none of the room."""
    return choose(keeps, room + sum(_size(keep.whole) for keep in keeps if keep.forms[-1].rank <= Rank.ESSENTIAL))


def _size(text: str) -> int:
    return byte_length(text) + len(SEPARATOR) if text else 0
