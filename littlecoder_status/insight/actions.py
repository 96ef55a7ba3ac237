"""What lcs did to a conversation, out of all its events."""

from collections import Counter

from ..store.events import Event, EventKind
from ..text import counted

_ONLY_OBSERVED = (EventKind.MISS, EventKind.REPEATED_READ, EventKind.LARGE_OPENING)
_IN_THE_MANUALS_WORDS = {
    EventKind.CUT: "cut",
    EventKind.SHORTENING: "cut",
    EventKind.TRUNCATED_PROMPT: "cut by server",
    EventKind.IDLE_WORK: "idle work",
}
_WORTH_COUNTING = {
    "compaction": "compaction",
    "cut": "cut",
    "mend": "mend",
    "recall": "recall",
    "pause": "pause",
    "overflow": "rescued overflow",
    "retry": "restarted answer",
    "refusal": "refusal",
    "loop": "loop alarm",
}


def name_of(event: Event) -> str:
    return _IN_THE_MANUALS_WORDS.get(event.kind, event.kind)


def is_an_action(event: Event) -> bool:
    return event.kind not in _ONLY_OBSERVED


def in_short(events: list[Event]) -> str:
    """Such as "3 compactions, 1 cut"."""
    counts = Counter(map(name_of, events))
    return ", ".join(counted(counts[name], noun) for name, noun in _WORTH_COUNTING.items() if counts[name])
