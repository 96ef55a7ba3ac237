"""Occasions: what may be done to a conversation for the sake of one turn."""

from dataclasses import dataclass, replace
from typing import Literal

from ..status import IDLE_WORK
from ..store.records import ResponseKind


@dataclass(frozen=True)
class Occasion:
    is_metered_only: bool = False
    """Whether the request is forwarded as it came, because the agent keeps its own compaction."""
    is_side: bool = False
    """Whether the agent makes the request for itself. It gets the known edits and is made to fit, but stores none."""
    is_a_request: bool = True
    """False for work between two requests, when the user's next message is not known yet."""
    compacts: Literal["never", "if needed", "always"] = "if needed"
    places_checkpoints: bool = True
    counts_as: ResponseKind | None = None
    """The kind that every response counts as, if it is set."""
    is_counted: bool = True
    """False if the responses are no part of the conversation, so that only its log tells of them."""
    shows: str | None = None
    """The activity that the line shows in the place of "compacting" and "reading", if it is set."""
    has_a_command: bool = False
    """Whether a command waits for the result, and tells the user of it."""


TURN = Occasion()
METERED = Occasion(is_metered_only=True)
SIDE_REQUEST = Occasion(is_side=True, places_checkpoints=False, counts_as="side")

_BETWEEN_REQUESTS = Occasion(is_a_request=False)
IDLE = replace(_BETWEEN_REQUESTS, counts_as="idle", shows=IDLE_WORK)
WARM_START = replace(_BETWEEN_REQUESTS, is_counted=False)
"""The server reads an old conversation's opening, for a new one that has not begun yet."""
COMPACT_COMMAND = replace(_BETWEEN_REQUESTS, compacts="always", has_a_command=True)
HANDOVER_COMMAND = replace(_BETWEEN_REQUESTS, compacts="never", has_a_command=True)
AGENTS_SUMMARY = replace(_BETWEEN_REQUESTS, compacts="always", places_checkpoints=False)
"""The agent has asked for a summary, and gets the handover of a compaction of ours."""
