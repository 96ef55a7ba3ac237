"""What went wrong in a conversation, its cache misses, and other bad signs, each with its remedy."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from ..status import KEEP_CHECKPOINTS, PAUSE_REMEDY, status_of
from ..store.events import Event, EventKind
from ..store.records import Conversation, Response
from ..text import RED, about, context_colour, tokens
from ..watchdog.meter import Usage
from ..watchdog.profiles import PROFILES

REMEDIES = {
    "system": "Keep what changes out of the system prompt. lcs holds it steady only against small changes.",
    "tools": "Keep one set of tools for the session: start MCP servers first, and avoid modes that swap tools.",
    "message": "Switch off the agent's own pruning and compaction. A rewind also causes this.",
    "options": "Choose the model and the thinking level before you start, and keep them.",
    "template": """Keep old reasoning: for Qwen, --chat-template-kwargs '{"preserve_thinking": true}'.""",
    "slot": "Give llama-server more slots (-np) or a larger --cache-ram, or send side work to another server.",
    "compaction": "None is needed. A larger window or a higher LITTLE_CODER_COMPACT_AT_PERCENT makes it rarer.",
    "steering": "None is needed.",
    "agent": "Leave compacting to lcs, which keeps more of the cache: use `lcs compact`.",
    "checkpoint": KEEP_CHECKPOINTS,
    "server": "Unless it restarted, run `lcs doctor`. Hybrid and sliding-window models need --ctx-checkpoints.",
    "undecided": "If it recurs, run `lcs doctor`, and look at the server's log for that turn.",
}
_SETBACKS = {
    EventKind.REFUSAL: "no reply",
    EventKind.TRUNCATED_REPLY: "a reply was cut",
    EventKind.TRUNCATED_PROMPT: "the server cut the prompt",
    EventKind.RETRY: "a reply was wasted",
    EventKind.NO_SUMMARY: "a summary failed",
}
MOST_SETBACKS = 5
FLAT_TURNS = 3
REPEATS = 2


@dataclass(frozen=True)
class Finding:
    heading: str
    cause: str
    remedy: str = ""
    """Empty if the cause has it, or if none is needed."""


def setbacks(events: list[Event]) -> list[Finding]:
    """The latest first, and each text once."""
    turns = defaultdict(list)
    for event in reversed(events):
        if event.kind in _SETBACKS:
            turns[event.kind, event.text].append(event.turn)
    findings = []
    for (kind, text), its_turns in list(turns.items())[:MOST_SETBACKS]:
        times = f" ({len(its_turns)} times)" if len(its_turns) > 1 else ""
        findings.append(Finding(f"Turn {its_turns[0]}: {_SETBACKS[kind]}{times}", text))
    return findings


def miss_events(events: list[Event]) -> list[Event]:
    """Costliest first."""
    return sorted((event for event in events if event.kind is EventKind.MISS), key=lambda event: -(event.tokens or 0))


def misses(conversation: Conversation, events: list[Event]) -> list[Finding]:
    return [
        Finding(
            f"Turn {event.turn}: {tokens(event.tokens or 0)} tokens read again, "
            + ("time unknown" if event.seconds is None else about(event.seconds)),
            event.text,
            _remedy(event.cause or "undecided", conversation),
        )
        for event in miss_events(events)
    ]


def _remedy(cause: str, conversation: Conversation) -> str:
    is_steered = conversation.watchdog != "off" or conversation.visit.metered_only
    for profile in PROFILES:
        if is_steered and conversation.visit.agent in profile.commands and cause in profile.remedies:
            return profile.remedies[cause]
    return REMEDIES[cause]


def signals(conversation: Conversation, responses: list[Response], events: list[Event]) -> Iterator[Finding]:
    later = [response.usage for response in responses if response.kind == "turn"][1:]
    flat = len(list(takewhile(_reused_nothing, reversed(later))))
    if flat and flat >= min(FLAT_TURNS, max(len(later), 2)):
        cause = f"The last {flat} turns reused next to nothing, so each paid for the whole conversation."
        yield Finding("R is not growing", cause, "Remove the cause of the latest miss, or run `lcs doctor`.")
    if conversation.watchdog == "paused":
        red = context_colour(status_of(conversation).context_percent) == RED
        cause = (
            "The system prompt, the tools and your own messages leave a compaction less than 5% of the window to free."
        )
        yield Finding(
            "The line is red while the watchdog is paused" if red else "The watchdog is paused", cause, PAUSE_REMEDY
        )

    repeats = defaultdict(list)
    for event in events:
        if event.kind is EventKind.REPEATED_READ:
            repeats[event.text].append(event.tokens or 0)
        elif event.kind is EventKind.LARGE_OPENING:
            remedy = "Drop tools and MCP servers that you do not need, shorten the instructions, or enlarge the window."
            yield Finding("The system prompt and the tools are large", f"They are {event.text}.", remedy)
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
