"""Which conversation a request belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol, TypeVar

from .history import History, digest
from .messages import Prompt

RECENT_MESSAGES = 64
SYSTEM_OPENING = 64
LONGEST_ASIDE = 5
# qwen-code and Claude Code append this to the main request to guess what the user will type next.
_SUGGESTION = "[SUGGESTION MODE"


@dataclass(frozen=True)
class Marks:
    """What is remembered of a conversation's latest request, to recognise its next one."""

    opening: str
    """The link before the first assistant turn."""
    root: str | None
    """The link of the first assistant turn."""
    head: str
    length: int
    last_calls: str | None
    """Names the newest tool calls, which outlast the removal of the earliest turns."""
    system: str
    """Names the system prompt's opening, which tells an agent from its helpers but survives a change of mode."""
    tools: str | None


class Known(Protocol):
    @property
    def marks(self) -> Marks: ...

    @property
    def first_reply(self) -> str | None: ...


K = TypeVar("K", bound=Known)


def _first_answer(history: History) -> int:
    return next((i for i, m in enumerate(history.messages) if m.role == "assistant"), len(history.messages))


def marks_of(prompt: Prompt, history: History) -> Marks:
    links, first = ["", *history.links], _first_answer(history)
    root = links[first + 1] if first < len(history.links) else None
    tools = digest(prompt.tools) if prompt.tools else None
    last_calls = next((digest(message.calls) for message in reversed(history.messages) if message.calls), None)
    return Marks(
        links[first], root, links[-1], len(history.links), last_calls, digest(prompt.system[:SYSTEM_OPENING]), tools
    )


def reply_mark(text: str, call_id: str | None) -> str:
    return digest(call_id or text.strip())


def continued(marks: Marks, history: History, same_opening: Sequence[K]) -> K | None:
    """The conversation that this request goes on with. Candidates come most recently active first."""
    if marks.root is None:
        return next((c for c in same_opening if c.marks == marks and c.first_reply is None), None)
    answer = history.messages[_first_answer(history)]
    reply = reply_mark(answer.text, answer.calls[0].id if answer.calls else None)
    rooted = [c for c in same_opening if c.marks.root == marks.root]
    extended = [c for c in rooted if c.marks.head in history.links[c.marks.length - 1 : c.marks.length]]
    unrooted = [c for c in same_opening if c.marks.root is None]
    by_evidence = chain(
        sorted(extended, key=lambda c: -c.marks.length),
        (c for c in unrooted if c.first_reply == reply),
        rooted,
        (c for c in same_opening if c.marks.last_calls and _has_calls(history, c.marks.last_calls)),
        unrooted,  # the agent reworded the reply
    )
    return next(by_evidence, None)


def _has_calls(history: History, mark: str) -> bool:
    return any(digest(message.calls) == mark for message in history.messages[-RECENT_MESSAGES:] if message.calls)


def is_side(marks: Marks, history: History, known: Known | None, tools_are_live: bool, asides: int) -> bool:
    """A title, suggestion or memory request. `asides` is how many of those the conversation has had in a row."""
    if marks.tools is None and not (known and known.marks.tools is None):
        only_its_id = known is not None and (marks.root is None or marks.opening != known.marks.opening)
        if tools_are_live or only_its_id:
            return True
    if not known or marks.root is None or marks.root != (known.marks.root or marks.root):
        return False
    # If it goes on and on, the user has handed the conversation to another agent, and it must be watched.
    borrowed = known.marks.system != marks.system and known.marks.tools != marks.tools and asides < LONGEST_ASIDE
    return borrowed or history.messages[-1].own_words.startswith(_SUGGESTION)


def is_sub_agent(marks: Marks, main: Marks, main_awaits_tools: bool) -> bool:
    """Whether a new conversation of a single agent is a helper's, and not the user starting afresh."""
    differences = (marks.system != main.system) + (marks.tools != main.tools)
    return main.tools is not None and differences >= (1 if main_awaits_tools else 2)
