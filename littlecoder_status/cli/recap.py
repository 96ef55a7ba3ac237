"""What `lcs run` says when the agent has ended, and the code with which it exits."""

from collections.abc import Iterator

from ..conversation.reply.rescue import CannotBeFinished
from ..insight.actions import count_actions
from ..insight.balance import balance
from ..line import render
from ..status import status_of
from ..store import Store
from ..store.events import EventKind
from ..store.records import Conversation

GAVE_UP = 75
"""The exit code of a headless run whose last turn lcs ended. Unix calls it EX_TEMPFAIL: trying again may help."""
KILLED = 128


def recap(store: Store, conversation: Conversation, started: float, *, headless: bool) -> Iterator[str]:
    """Yield what lcs did and what it cost. After a headless run, also yield the line, which nobody saw."""
    if headless:
        yield render(status_of(conversation))
        events = [event for event in store.events(conversation.id) if event.at >= started]
        actions = count_actions(events)
        yield (
            f"{actions}. See `lcs log {conversation.id}`." if actions else "Nothing had to be compacted, cut or mended."
        )
        if loops := [event for event in events if event.kind is EventKind.LOOP]:
            yield loops[-1].text
    yield from balance(store, conversation, since=started)
    if cause := _why_lcs_gave_up(conversation):
        yield f"The work is not finished. lcs ended the last turn: {cause}. See `lcs why {conversation.id}`."


def headless_exit_code(conversation: Conversation, agents_code: int) -> int:
    """Return the agent's code, unless lcs gave up. The agent takes a turn that lcs ended for a finished task."""
    return GAVE_UP if _why_lcs_gave_up(conversation) and agents_code < KILLED else agents_code


def _why_lcs_gave_up(conversation: Conversation) -> str | None:
    if conversation.refusal:
        return conversation.refusal if conversation.refusal == CannotBeFinished.in_short else None
    return conversation.last_turn.ended_by_lcs
