"""Events: the lines of a conversation's log."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..watchdog.cache.cache_miss import Cause


class EventKind(StrEnum):
    """The kinds of event. The values are stored, so they never change."""

    # What lcs did to the prompt
    COMPACTION = "compaction"
    CLEAR = "clear"
    CORRECTION = "summary"
    UNDO = "undo"
    CUT = "trim"
    SHORTENING = "shorten"
    RECALL = "recall"
    MEND = "mend"
    HANDOVER = "handover"
    SYSTEM_PROMPT = "system prompt"
    CLOCK = "clock"
    TOOLS = "tools"
    PIN = "pin"

    # What else lcs did
    IDENTITY = "identity"
    PAUSE = "pause"
    REARM = "rearm"
    SKIP = "skip"
    IDLE_WORK = "idle"
    SIDE_REQUEST = "side"
    USAGE = "usage"
    OVERFLOW = "overflow"
    RETRY = "retry"
    RESCUE = "rescue"

    # What the agent or the user did
    AGENTS_COMPACTION = "agent"
    AGENTS_SETTING = "setting"
    BRANCH = "branch"

    # What went wrong
    REFUSAL = "refusal"
    NO_SUMMARY = "no summary"
    DIGEST = "digest"
    TRUNCATED_REPLY = "cut reply"
    TRUNCATED_PROMPT = "cut"
    NEAR_A_LIMIT = "limit"
    CROWDED_BY_PINS = "pins"
    LOOP = "loop"
    LOOP_ENDED = "loop end"
    GAVE_UP = "gave up"
    OUTAGE = "outage"
    RELAXED_TOOL = "schema"

    # What was only observed
    MISS = "miss"
    REPEATED_READ = "reread"
    LARGE_OPENING = "cold"
    SAMPLING = "sampling"


@dataclass(frozen=True)
class Event:
    turn: int
    kind: EventKind
    text: str
    tokens: int | None = None
    seconds: float | None = None
    at: float = 0
    cause: "Cause | None" = None
    """The cause, if the event is a cache miss."""
