"""Chooses what to do about a reply that went wrong: the cheapest remedy first, and each at most once."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from .. import prompts
from ..history.history import History
from ..messages import Message
from .problems import Finding, Prefix, Problem

MOST_RUNAWAYS = 3
MOST_LOST_STREAMS = 3
"""After that many, it is most likely this very request that brings the server down."""
_HINTS = {
    Problem.REASONING_REPEATS: prompts.REPLY_REPEATED,
    Problem.TEXT_REPEATS: prompts.REPLY_REPEATED,
    Problem.CALL_REPEATS: prompts.CALL_REPEATED,
    Problem.EMPTY: prompts.REPLY_STALLED,
    Problem.ONLY_REASONING: prompts.REPLY_STALLED,
    Problem.CALL_IN_TEXT: prompts.CALL_NOT_PARSED,
    Problem.BROKE_OFF: prompts.REPLY_BROKE_OFF,
}
_MAY_BE_MEANT = (Problem.BROKE_OFF, Problem.CALL_IN_TEXT, Problem.PROMPT_CUT)
"""A reply with one of these stands if it comes a second time. Some agents can read a call in the text."""
_OUTSIDE_THE_LADDER = (*_MAY_BE_MEANT, Problem.OUT_OF_ROOM, Problem.LOST_STREAM)


class Remedy(Enum):
    CONTINUE = auto()
    ASK_AGAIN = auto()
    GIVE_UP = auto()


@dataclass(frozen=True)
class Rescue:
    """A problem, and what is done about it."""

    problem: Problem
    remedy: Remedy
    sound: Prefix
    """The part of the failed reply that is worth keeping."""

    @property
    def prefix(self) -> Prefix:
        """What the next try begins with."""
        return Prefix() if self.remedy is Remedy.ASK_AGAIN else self.sound

    @property
    def hint(self) -> str:
        """What the model is told, if it is asked again."""
        return _HINTS.get(self.problem, "") if self.remedy is Remedy.ASK_AGAIN else ""

    @property
    def varies_the_sampling(self) -> bool:
        """Whether the next try needs chance to get past the place. A closed thought is change enough."""
        if self.problem is Problem.REASONING_REPEATS:
            return self.remedy is Remedy.ASK_AGAIN
        return self.problem.is_a_runaway or self.problem is Problem.CALL_IN_TEXT


def rescue_for(finding: Finding, earlier: Sequence[Rescue], *, can_continue: bool) -> Rescue | None:
    """Return the next thing to try, or None if the reply is to stand. `earlier` are this turn's rescues so far."""
    problem, sound = finding
    if not sound.is_thinking:  # templates trim a finished thought, and the cache should match them
        sound = sound._replace(reasoning=sound.reasoning.rstrip())
    can_continue = can_continue and not sound.is_empty and problem not in (Problem.CALL_REPEATS, Problem.PROMPT_CUT)
    if problem not in _OUTSIDE_THE_LADDER:
        remedy = _next_remedy(problem, [one for one in earlier if one.problem not in _OUTSIDE_THE_LADDER], can_continue)
    elif sum(one.problem is problem for one in earlier) < (MOST_LOST_STREAMS if problem is Problem.LOST_STREAM else 1):
        remedy = Remedy.CONTINUE if can_continue else Remedy.ASK_AGAIN
    elif problem in _MAY_BE_MEANT:
        return None
    else:
        remedy = Remedy.GIVE_UP
    return Rescue(problem, remedy, sound)


def _next_remedy(problem: Problem, earlier: list[Rescue], can_continue: bool) -> Remedy:
    if problem.is_a_runaway and sum(one.problem.is_a_runaway for one in earlier) + 1 >= MOST_RUNAWAYS:
        return Remedy.GIVE_UP
    continued = [one for one in earlier if one.remedy is Remedy.CONTINUE]
    has_just_continued = bool(earlier) and earlier[-1].remedy is Remedy.CONTINUE
    if can_continue and not has_just_continued and all(one.problem is not problem for one in continued):
        return Remedy.CONTINUE
    return Remedy.ASK_AGAIN if len(continued) == len(earlier) else Remedy.GIVE_UP


def with_the_hint(history: History, hint: str) -> History:
    """Return the history with the hint at the end of its last message, unless that has it already."""
    last = len(history.messages) - 1
    if not hint or history.messages[last].role == "assistant" or hint in history.shown(last).text:
        return history
    return history.with_edit("hint", last, Message("user", hint))
