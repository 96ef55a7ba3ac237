"""An occasion says what may be done to a conversation for the sake of one turn."""

from dataclasses import dataclass, replace
from typing import Literal

from ..status import IDLE_WORK
from ..store.records import ResponseKind


@dataclass(frozen=True)
class Occasion:
    edits_at_all: bool = True
    """If not, the request is forwarded as it came."""
    stores_edits: bool = True
    """If not, the request gets the known edits and is made to fit, but it leaves nothing behind."""
    is_a_request: bool = True
    """If not, this is work between two requests, and the user's next message is not known yet."""
    compacts: Literal["never", "if needed", "always"] = "if needed"
    may_summarise: bool = True
    places_checkpoints: bool = True
    counts_as: ResponseKind | None = None
    """If it is set, every response counts as this kind."""
    is_counted: bool = True
    """If not, the responses are no part of the conversation, and only its log tells of them."""
    shows: str | None = None
    """If it is set, the line shows this activity in the place of "compacting" and "reading"."""
    has_a_command: bool = False
    """A command is waiting for the result, and tells the user of it."""


TURN = Occasion()
METERED = Occasion(edits_at_all=False)
"""This is a turn of an agent that keeps its own compaction."""
SIDE_REQUEST = Occasion(stores_edits=False, may_summarise=False, places_checkpoints=False, counts_as="side")
"""This is a request that the agent makes for itself, with the conversation's history."""

_BETWEEN_REQUESTS = Occasion(is_a_request=False)
IDLE = replace(_BETWEEN_REQUESTS, counts_as="idle", shows=IDLE_WORK)
WARM_START = replace(_BETWEEN_REQUESTS, stores_edits=False, is_counted=False)
"""The server reads an old conversation's opening, for a new one that has not begun yet."""
COMPACT_COMMAND = replace(_BETWEEN_REQUESTS, compacts="always", has_a_command=True)
HANDOVER_COMMAND = replace(_BETWEEN_REQUESTS, compacts="never", has_a_command=True)
AGENTS_SUMMARY = replace(_BETWEEN_REQUESTS, compacts="always", places_checkpoints=False)
"""The agent has asked for a summary, and a compaction of ours is to answer it."""
