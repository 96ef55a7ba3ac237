"""What can be wrong with a reply, and how to see that one has stalled."""

from enum import Enum, auto
from typing import NamedTuple

from ..messages import Prompt, split_off_the_thought
from ..model import Reply
from ..transcript.tasks import COLONS
from .stranded import start_of_a_written_call


class Problem(Enum):
    REASONING_REPEATS = auto()
    TEXT_REPEATS = auto()
    CALL_REPEATS = auto()
    EMPTY = auto()
    ONLY_REASONING = auto()
    CALL_IN_TEXT = auto()
    BROKE_OFF = auto()
    """The text ends at a colon, where a call should follow."""
    OUT_OF_ROOM = auto()
    LOST_STREAM = auto()
    PROMPT_CUT = auto()
    """The server read only a part of the prompt."""

    @property
    def is_a_runaway(self) -> bool:
        return self in (Problem.REASONING_REPEATS, Problem.TEXT_REPEATS, Problem.CALL_REPEATS)


class Prefix(NamedTuple):
    """The beginning of a reply, from which the model can go on."""

    reasoning: str = ""
    text: str = ""
    is_thinking: bool = False
    """Whether the model is to go on with its reasoning. Otherwise the thought is closed."""

    @property
    def is_empty(self) -> bool:
        return not (self.reasoning.strip() or self.text.strip())


class Finding(NamedTuple):
    problem: Problem
    sound: Prefix
    """The part of the reply that is worth keeping."""


def stall_in(reply: Reply, prompt: Prompt) -> Finding | None:
    """Return a finding if the model stopped by itself, but before it had acted or answered."""
    if reply.calls or not reply.stopped_by_itself:
        return None
    said = split_off_the_thought(reply.text).said
    if not said.strip() or said.lstrip().startswith("<think>"):
        sound = Prefix(_before_any_call(reply.reasoning, prompt), _before_any_call(reply.text, prompt).strip())
        return Finding(Problem.EMPTY if sound.is_empty else Problem.ONLY_REASONING, sound)
    if not prompt.may_call:
        return None
    if (text := _before_any_call(reply.text, prompt)) != reply.text:
        return Finding(Problem.CALL_IN_TEXT, Prefix(reply.reasoning, text))
    if said.rstrip().rstrip("*_").endswith(COLONS):
        # Models write a call after an empty line, and without one they would only stop again.
        breaks = "" if reply.text.endswith("\n") else "\n\n"
        return Finding(Problem.BROKE_OFF, Prefix(reply.reasoning, reply.text + breaks))
    return None


def _before_any_call(text: str, prompt: Prompt) -> str:
    return text[: start_of_a_written_call(text, prompt)]


def interrupted(reply: Reply, cause: Problem) -> Finding:
    """Return the finding for a sound reply that could not be finished. Half a call cannot be continued."""
    return Finding(cause, Prefix(reply.reasoning, reply.text, not (reply.text or reply.calls)))
