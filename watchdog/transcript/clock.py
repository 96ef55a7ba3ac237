"""Keeps a clock in the prompt from breaking the cache: a text keeps the times of day that it first had.

A clock is a time that shows the present. Any other time is somebody's words, and stays as it is.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from ..messages import Prompt, digest
from .transcript import Transcript

MOST_MINUTES_OFF = 3
MOST_TIMES = 200
_END_OF_A_LOG = 1000
"""How many characters at each end of a log are searched, since an agent may have put its clock there."""
_TIME = re.compile(r"(?<![\d:])\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp][Mm]\b)?(?!\d)")
_HINT = re.compile(r":\d\d")  # far quicker to search for
_SEPARATOR = "|"
_NO_CLOCK = ""
_MINUTES_A_DAY = 24 * 60


def without_times(text: str) -> str:
    """Replace each time of day by a placeholder, so that texts which differ only in a clock compare equal."""
    if not _HINT.search(text):
        return text
    if _may_have_a_clock(text) or len(text) <= 2 * _END_OF_A_LOG:
        return _TIME.sub("(time)", text)
    first = text[:_END_OF_A_LOG]
    middle = text[_END_OF_A_LOG:-_END_OF_A_LOG]
    last = text[-_END_OF_A_LOG:]
    return _TIME.sub("(time)", first) + middle + _TIME.sub("(time)", last)


def _may_have_a_clock(text: str) -> bool:
    """Return whether the text has a few times. One with very many is a log, and too slow to search on every turn."""
    return 0 < len(list(islice(_HINT.finditer(text), MOST_TIMES + 1))) <= MOST_TIMES


def _shows(written: str, minute_of_the_day: int) -> bool:
    """Return whether the written time is within a few minutes of that minute of the day."""
    period = (12 if written[-1] in "mM" else 24) * 60
    ahead = (_minute_of(written) - minute_of_the_day) % period
    return min(ahead, period - ahead) <= MOST_MINUTES_OFF


def _minute_of(written: str) -> int:
    """Return the minute of the day that the time stands for."""
    hour, minute = map(int, re.findall(r"\d+", written)[:2])
    if written[-1] in "mM":
        hour = hour % 12 + (12 if written[-2] in "pP" else 0)
    return hour * 60 + minute


def minutes_between(one: str, other: str) -> int:
    ahead = (_minute_of(other) - _minute_of(one)) % _MINUTES_A_DAY
    return min(ahead, _MINUTES_A_DAY - ahead)


def last_time_in(text: str) -> str:
    return str(_TIME.findall(text)[-1])


class HeldClock(NamedTuple):
    """A clock that has moved on since the model first read it. Both times are as the agent wrote them."""

    held: str
    current: str


class Clocks:
    """A memory of what the clocks in each text showed when that text was first seen."""

    def __init__(self, known: Mapping[str, str], present: Iterable[int]) -> None:
        """Start from what earlier requests learned. `present` is the minute of the day in each likely time zone."""
        self._known = known
        self._present = tuple(present)
        self.learned: dict[str, str] = {}
        self.has_restored_a_time = False
        """Whether a time has been put back."""
        self.held_clock: HeldClock | None = None
        """The first clock that has moved on."""

    def steady(self, prompt: Prompt, transcript: Transcript) -> str:
        """Restore the first times in the transcript's words and rules. Return the system prompt, restored likewise."""
        for at, message in enumerate(transcript.messages):
            if message.role in ("user", "system") and _HINT.search(message.text) and transcript.kind(at) != "output":
                is_new = at > transcript.newest_reply
                text = self._as_first_seen(message.text, transcript.place(at), is_new=is_new)
                self.has_restored_a_time |= text != message.text
                transcript.rewrite(at, text)
        system = self._as_first_seen(prompt.system, ("system",), is_new=False)
        self.has_restored_a_time |= system != prompt.system
        return system

    def _as_first_seen(self, text: str, place: tuple[object, ...], *, is_new: bool) -> str:
        times = _TIME.findall(text) if _may_have_a_clock(text) else []
        if not times:
            return text
        name = digest(*place, without_times(text), len(times))
        verbatim = _verbatim(text, place)
        clocks = [written if any(_shows(written, now) for now in self._present) else _NO_CLOCK for written in times]
        if is_new:  # the user may have typed it, so this very text is never changed
            self._learn(verbatim, [])
            self._learn(f"first {name}", clocks)
            return text
        if verbatim in self._known:
            return text
        if name in self._known:  # format 2 held every time steady
            return _with_times(text, self._known_times(name))
        if f"first {name}" not in self._known:
            if any(clocks):
                self._learn(f"first {name}", clocks)
            return text

        # Some agents set their clock only when the user speaks, so one that has not moved is still a clock.
        latest = self._known_times(f"latest {name}") or list(clocks)
        for position, written in enumerate(times):
            if written == latest[position]:
                clocks[position] = written
        self._learn(f"latest {name}", clocks)
        choices = list(zip(times, clocks, self._known_times(f"first {name}"), strict=True))
        moved = (HeldClock(first, written) for written, clock, first in choices if clock and first not in ("", written))
        self.held_clock = self.held_clock or next(moved, None)
        return _with_times(text, [first if clock and first else written for written, clock, first in choices])

    def _known_times(self, name: str) -> list[str]:
        return self._known[name].split(_SEPARATOR) if name in self._known else []

    def _learn(self, name: str, times: list[str]) -> None:
        if self._known.get(name) != _SEPARATOR.join(times):
            self.learned[name] = _SEPARATOR.join(times)


def _verbatim(text: str, place: tuple[object, ...]) -> str:
    return digest("verbatim", *place, text)


def names_of_timed_messages(transcript: Transcript) -> set[str]:
    """Return a name for each user turn with a time. A conversation knows it if it got those very times."""
    turns = [(at, message.text) for at, message in enumerate(transcript.messages) if message.role == "user"]
    return {_verbatim(text, transcript.place(at)) for at, text in turns if _may_have_a_clock(text)}


def _with_times(text: str, times: list[str]) -> str:
    remaining = iter(times)
    return _TIME.sub(lambda _: next(remaining), text)
