"""Where a conversation's time went."""

from itertools import pairwise

from ..store.events import Event
from ..store.records import Response

_WAITED_FOR = ("turn", "summary", "checkpoint", "wasted")


def time_spent(responses: list[Response], events: list[Event]) -> dict[str, float]:
    """Return the seconds spent on each activity. Idle work and side requests count as the user's or a tool's time."""
    timed = [response for response in responses if response.kind in _WAITED_FOR and response.seconds is not None]
    if not timed:
        return {}
    spent = dict.fromkeys(["reading", "writing", "compacting", "tools", "the user"], 0.0)
    for response in timed:
        seconds = response.seconds or 0
        if response.kind == "summary":
            spent["compacting"] += seconds
        elif response.usage.prompt_ms is None:
            spent["reading or writing"] = spent.get("reading or writing", 0) + seconds
        else:
            reading = min(response.usage.prompt_ms / 1000, seconds)
            spent["reading"] += reading
            spent["writing"] += seconds - reading

    read_again = min(sum(event.seconds or 0 for event in events if event.cause == "compaction"), spent["reading"])
    spent["reading"] -= read_again
    spent["compacting"] += read_again
    waiting_for = "the user"
    for before, after in pairwise(timed):
        if before.kind == "turn":
            waiting_for = "tools" if before.awaits_tools else "the user"
        spent[waiting_for] += max(after.at - (after.seconds or 0) - before.at, 0)
    return spent
