"""The places that may still hold a conversation's text after `lcs forget`."""

from collections.abc import Iterator
from itertools import pairwise

from ..paths import STORE_NAME, state_dir
from ..store import Store
from ..store.records import Conversation

LAST_WAIT_SECONDS = 15 * 60
"""How long a call is taken to have run if no turn followed it."""


def related_conversations(store: Store, conversation: Conversation) -> dict[str, str]:
    """Return, by id, why other conversations may hold its text. They could be the user's own, so none is deleted."""
    related = {
        other.id: "began while it waited for a tool, and may be a sub-agent's"
        for earliest, latest in _waits_for_tools(store, conversation)
        for other in store.unnamed_started_between(earliest, latest)
    }
    return related | {
        fork.id: "was started from it, and has its own copies" for fork in store.forks_of(conversation.id)
    }


def _waits_for_tools(store: Store, conversation: Conversation) -> Iterator[tuple[float, float]]:
    turns = [response for response in store.responses(conversation.id) if response.kind == "turn"]
    for turn, following in pairwise([*turns, None]):
        if turn and turn.awaits_tools:
            yield turn.at, following.at if following else turn.at + LAST_WAIT_SECONDS


def related_files() -> Iterator[str]:
    """Yield a sentence for each file beside the store that may quote any conversation."""
    kinds = {"lcs.log*": "has lcs's own tracebacks", f"{STORE_NAME}.damaged-*": "is part of a damaged store"}
    for pattern, description in kinds.items():
        for path in sorted(state_dir().glob(pattern)):
            yield f"{path} {description}, and may hold some of the text. You can delete it."
