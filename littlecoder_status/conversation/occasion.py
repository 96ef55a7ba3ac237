"""What a request may do to its conversation."""

from enum import Enum, auto


class Occasion(Enum):
    TURN = auto()
    METERED = auto()
    """A turn of an agent that keeps its own compaction. It is forwarded as it came."""
    SIDE = auto()
    """A side request with the conversation's history. It gets the known edits, is made to fit, and leaves nothing."""
    IDLE = auto()
    """Our own work between two requests."""
    AGENTS_SUMMARY = auto()
    """The agent has asked for a summary, and a compaction is to answer it."""
    COMMAND = auto()
    """`lcs compact` or `lcs handover` is waiting for a summary."""
