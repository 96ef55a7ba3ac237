"""Reads a reply as it streams, and says what the agent may have of it and when to hang up."""

import re
from enum import Enum, auto

from ..model import Reply
from .deltas import Delta, Kind
from .problems import Finding, Prefix, Problem
from .repetition import RepetitionDetector, Stream

BEGUN_ACTION = re.compile(r"```|<(?!think>)\w+>")
"""How an agent without tools sees that an action follows."""
_LONGEST_TAG = 40
_STREAMS = {
    Kind.REASONING: Stream.REASONING,
    Kind.TEXT: Stream.TEXT,
    Kind.CALL_START: Stream.CALLS,
    Kind.ARGUMENTS: Stream.CALLS,
}


class Verdict(Enum):
    RELEASE = auto()
    """The agent may have all that has come so far."""
    HOLD = auto()
    STOP = auto()


class Hold(Enum):
    """What the agent gets only once the reply has ended well, because half of it could not be taken back."""

    NOTHING = auto()
    CALLS = auto()
    ACTIONS = auto()
    """Calls, and the text from where it begins to be a command."""
    TEXT = auto()
    """Calls, and all the text."""


class Watch:
    """The watch over one try at a reply."""

    def __init__(self, prefix: Prefix, hold: Hold, *, stops_runaways: bool, is_patient: bool = False) -> None:
        """`prefix` is what the model goes on from. `is_patient` is for a try whose repetition may well be meant."""
        self._hold = hold
        self._holds_the_rest = False
        self._recent_text = ""
        self._detectors = {stream: RepetitionDetector(stream, patient=is_patient) for stream in Stream}
        self._stops_runaways = stops_runaways
        self._latest: Stream | None = None
        self.verdict = Verdict.RELEASE
        for delta in (Delta(Kind.REASONING, prefix.reasoning), Delta(Kind.TEXT, prefix.text)):
            if delta.text:
                self.feed(delta)

    def feed(self, delta: Delta) -> None:
        """Update the verdict. An end is held until more of the reply follows it."""
        if self.verdict is Verdict.STOP:
            return
        self._holds_the_rest = self._holds_the_rest or self._must_wait(delta)
        self.verdict = Verdict.HOLD if self._holds_the_rest or delta.kind is Kind.END else Verdict.RELEASE
        if self._stops_runaways and (stream := _STREAMS.get(delta.kind)):
            self._latest = stream
            if self._detectors[stream].feed(delta.text):
                self.verdict = Verdict.STOP

    def _must_wait(self, delta: Delta) -> bool:
        if delta.kind is Kind.TEXT and self._hold is Hold.ACTIONS:
            self._recent_text = self._recent_text[-_LONGEST_TAG:] + delta.text
            return BEGUN_ACTION.search(self._recent_text) is not None
        if delta.kind is Kind.TEXT:
            return self._hold is Hold.TEXT
        return delta.kind is Kind.CALL_START and self._hold is not Hold.NOTHING

    def runaway_in(self, reply: Reply, *, met_a_limit: bool) -> Finding | None:
        """Return a finding if the reply ran away. Less evidence is enough for one that went on until it met a limit."""
        if self._latest is None:
            return None
        detector = self._detectors[self._latest]
        if not (self.verdict is Verdict.STOP or (met_a_limit and detector.is_repeating())):
            return None
        if self._latest is Stream.REASONING:
            return Finding(Problem.REASONING_REPEATS, Prefix(reply.reasoning[: detector.sound_length()], reply.text))
        if self._latest is Stream.TEXT:
            return Finding(Problem.TEXT_REPEATS, Prefix(reply.reasoning, reply.text[: detector.sound_length()]))
        return Finding(Problem.CALL_REPEATS, Prefix(reply.reasoning, reply.text))
