"""A conversation's cache misses and other bad signs, each with its remedy."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from ..status import PAUSE_REMEDY, status_of
from ..store.records import Conversation, Event, Response
from ..text import RED, about, context_colour, tokens
from ..watchdog.meter import Usage

REMEDIES = {
    "system": "Keep dates, counters and file lists out of the system prompt; put what changes in the newest message.",
    "tools": "Keep one set of tools for the session: start MCP servers first, and avoid modes that swap tools.",
    "message": "Switch off the agent's own pruning and compaction, as `lcs run` does. A rewind also causes this.",
    "options": "Choose the model and the thinking level before you start, and keep them.",
    "template": """Keep old reasoning: for Qwen, --chat-template-kwargs '{"preserve_thinking": true}'.""",
    "slot": "Give llama-server more slots (-np) or a larger --cache-ram, or send side work to another server.",
    "compaction": "This is expected. A larger window or a higher LITTLE_CODER_COMPACT_AT_PERCENT makes it rarer.",
    "server": "Unless it restarted, run `lcs doctor`. Hybrid and sliding-window models need --ctx-checkpoints.",
    "undecided": "If it recurs, run `lcs doctor`, and look at the server's log for that turn.",
}
FLAT_TURNS = 3
REPEATS = 2


@dataclass(frozen=True)
class Finding:
    heading: str
    cause: str
    remedy: str


def miss_events(events: list[Event]) -> list[Event]:
    """Costliest first."""
    return sorted((event for event in events if event.kind.startswith("miss:")), key=lambda event: -(event.tokens or 0))


def misses(events: list[Event]) -> list[Finding]:
    return [
        Finding(
            f"Turn {event.turn}: {tokens(event.tokens or 0)} tokens read again, "
            + ("time unknown" if event.seconds is None else about(event.seconds)),
            event.text,
            REMEDIES[event.kind.removeprefix("miss:")],
        )
        for event in miss_events(events)
    ]


def signals(conversation: Conversation, responses: list[Response], events: list[Event]) -> Iterator[Finding]:
    later = [response.usage for response in responses if response.kind == "turn"][1:]
    flat = len(list(takewhile(_reused_nothing, reversed(later))))
    if flat and flat >= min(FLAT_TURNS, max(len(later), 2)):
        cause = f"The last {flat} turns reused next to nothing, so each paid for the whole conversation."
        yield Finding("R is not growing", cause, "Mend the cause of the latest miss, or run `lcs doctor`.")
    if conversation.watchdog == "paused":
        red = context_colour(status_of(conversation).context_percent) == RED
        cause = "The system prompt, the tools and your own messages leave a compaction under 5 points to free."
        yield Finding(
            "The line is red while the watchdog is paused" if red else "The watchdog is paused", cause, PAUSE_REMEDY
        )

    repeats = defaultdict(list)
    for event in events:
        if event.kind == "reread":
            repeats[event.text].append(event.tokens or 0)
        elif event.kind == "cold":
            remedy = "Drop tools and MCP servers that you do not need, shorten the instructions, or enlarge the window."
            yield Finding("The cold start is heavy", f"It is {event.text}. little-coder starts at about 7k.", remedy)
    for path, sizes in sorted(repeats.items(), key=lambda item: -sum(item[1])):
        if len(sizes) >= REPEATS:
            cause = f"{path} was read {len(sizes) + 1} times; the repeats cost about {tokens(sum(sizes))} tokens."
            yield Finding(
                "↑ grows fast: the same file again and again",
                cause,
                "Tell the agent to search it, or to read a line range.",
            )


def _reused_nothing(usage: Usage) -> bool:
    return usage.cache_read is not None and usage.cache_read <= (usage.prompt or 0) * 0.02
