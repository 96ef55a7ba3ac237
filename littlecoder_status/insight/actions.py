"""The events that are actions of lcs, and their names for the user."""

from collections import Counter

from ..store.events import Event, EventKind
from ..text import counted

_ONLY_OBSERVED = (EventKind.MISS, EventKind.REPEATED_READ, EventKind.LARGE_OPENING, EventKind.SAMPLING)
_NAMES_IN_LOG = {EventKind.CUT: "cut", EventKind.TRUNCATED_PROMPT: "cut by server", EventKind.IDLE_WORK: "idle work"}
_NOUNS_FOR_COUNTS = {
    EventKind.COMPACTION: "compaction",
    EventKind.CUT: "cut",
    EventKind.MEND: "mend",
    EventKind.RECALL: "recall",
    EventKind.PAUSE: "pause",
    EventKind.OVERFLOW: "rescued overflow",
    EventKind.RETRY: "restarted answer",
    EventKind.RESCUE: "rescue",
    EventKind.GAVE_UP: "ended turn",
    EventKind.REFUSAL: "refusal",
    EventKind.LOOP: "loop alarm",
    EventKind.OUTAGE: "server outage",
    EventKind.RELAXED_TOOL: "relaxed tool",
}


def shown_kind(event: Event) -> EventKind:
    """Return the kind under which the user sees the event. To the user, a shortening is a cut."""
    return EventKind.CUT if event.kind is EventKind.SHORTENING else event.kind


def name_of(event: Event) -> str:
    return _NAMES_IN_LOG.get(shown_kind(event), event.kind)


def is_an_action(event: Event) -> bool:
    return event.kind not in _ONLY_OBSERVED


def count_actions(events: list[Event]) -> str:
    """Return a phrase such as "3 compactions, 1 cut"."""
    counts = Counter(map(shown_kind, events))
    return ", ".join(counted(counts[kind], noun) for kind, noun in _NOUNS_FOR_COUNTS.items() if counts[kind])
