"""What is wrong in a conversation now, and what has lately cost time, each with its remedy."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from ..line import ASSUMED_WINDOW
from ..status import PAUSE_CAUSE, PAUSE_REMEDY, is_in_a_loop, status_of
from ..store import Store
from ..store.events import Event, EventKind
from ..store.records import Conversation, Response
from ..text import RED, about, context_colour, counted, tokens
from ..watchdog.bytes_per_token import CODE_BYTES_PER_TOKEN
from ..watchdog.cache.cache_miss import Cause
from ..watchdog.messages import byte_length
from ..watchdog.meter import Usage
from ..watchdog.window import Window
from .causes import HEADINGS, remedy_for

RECENT_TURNS = 20
"""The number of turns after which a cause that has not come back counts as cured."""
TRIVIAL_TOKENS = 200
TRIVIAL_SECONDS = 1
UNCACHED_TURNS = 3
OFTEN = 3


@dataclass(frozen=True)
class Finding:
    heading: str
    detail: str
    """The explanation, and the only field that may quote the conversation."""
    remedy: str = ""
    """What to do. Empty if the detail says it, or if nothing is needed."""
    cost: int = 0
    """The number of tokens that the server read because of it."""


def findings(store: Store, conversation: Conversation) -> list[Finding]:
    """Return the present problems first, and then the causes of lost time, the costliest first."""
    responses = store.responses(conversation.id)
    events = store.events(conversation.id)
    turns = [response for response in responses if response.kind == "turn"]
    misses = [event for event in events if event.kind is EventKind.MISS]
    waits = list(_waits_for_side_requests(turns, store.side_responses(conversation.id)))
    costs = [
        *_findings_by_cause(conversation, [*misses, *waits, *_compactions_by_the_agent(events)]),
        *_repeated_reads(conversation, events),
    ]
    costs.sort(key=lambda finding: -finding.cost)
    return [
        *_present_problems(conversation, turns, events),
        *_crowding_pins(conversation, store.pins.of(conversation.id)),
        *costs,
        *_frequent_rescues(conversation, events),
        *_large_opening(events),
    ]


def _is_recent(event: Event, conversation: Conversation) -> bool:
    return event.turn > conversation.turns - RECENT_TURNS


def _latest_text(kind: EventKind, events: list[Event]) -> str:
    return next((event.text for event in reversed(events) if event.kind is kind), "")


def _present_problems(conversation: Conversation, turns: list[Response], events: list[Event]) -> Iterator[Finding]:
    if conversation.refusal:
        yield Finding(f"Turn {conversation.turns + 1}: no reply", _latest_text(EventKind.REFUSAL, events))
    if conversation.last_turn.ended_by_lcs:
        yield Finding(f"Turn {conversation.turns}: lcs ended the reply", _latest_text(EventKind.GAVE_UP, events))
    if is_in_a_loop(conversation):
        heading = f"The model is in a loop: the same result has come {conversation.repeats} times"
        yield Finding(heading, _latest_text(EventKind.LOOP, events))
    if conversation.watchdog == "paused":
        is_red = context_colour(status_of(conversation).context_percent) == RED
        heading = "The line is red while the watchdog is paused" if is_red else "The watchdog is paused"
        yield Finding(heading, f"{PAUSE_CAUSE.capitalize()}.", PAUSE_REMEDY)

    later = [turn.usage for turn in turns[1:]]
    uncached = len(list(takewhile(_reused_nothing, reversed(later))))
    if uncached and uncached >= min(UNCACHED_TURNS, max(len(later), 2)):
        detail = f"The last {uncached} turns reused next to nothing, so each paid for the whole conversation."
        yield Finding("R is not growing", detail, "Remove the cause below, or run `lcs doctor`.")


def _crowding_pins(conversation: Conversation, pins: tuple[str, ...]) -> Iterator[Finding]:
    size = sum(map(byte_length, pins))
    window = Window(conversation.serving.n_ctx or ASSUMED_WINDOW, None)
    share_in_the_pause = conversation.watchdog == "paused" and size / CODE_BYTES_PER_TOKEN >= window.least_gain
    if size > window.pin_bytes or share_in_the_pause:
        detail = (
            f"They take about {window.percent(size / CODE_BYTES_PER_TOKEN)} of it, and no compaction can shrink them."
        )
        yield Finding("Your pins crowd the window", detail, "Take some off with `lcs unpin`.")


def _reused_nothing(usage: Usage) -> bool:
    return usage.cache_read is not None and usage.cache_read <= (usage.prompt or 0) * 0.02


def _waits_for_side_requests(turns: list[Response], sides: list[Response]) -> Iterator[Event]:
    """Yield an event for each side request that kept a turn waiting. That costs time even without a cache miss."""
    for side in sides:
        if turn := next((turn for turn in turns if turn.at > side.at > turn.began), None):
            read = side.usage.input or 0
            text = f"A side request read {tokens(read)} tokens while turn {turn.turn} waited for the server."
            yield Event(
                turn.turn, EventKind.SIDE_REQUEST, text, read, side.at - max(turn.began, side.began), cause="side"
            )


def _compactions_by_the_agent(events: list[Event]) -> Iterator[Event]:
    """Yield the agent's compactions that caused no miss. They still lose what lcs would have kept."""
    turns_with_a_miss = {event.turn for event in events if event.cause == "agent"}
    for event in events:
        if event.kind is EventKind.AGENTS_COMPACTION and event.turn not in turns_with_a_miss:
            yield Event(event.turn, event.kind, event.text, cause="agent")


def _findings_by_cause(conversation: Conversation, events: list[Event]) -> Iterator[Finding]:
    groups: dict[Cause, list[Event]] = defaultdict(list)
    for event in events:
        is_trivial = (event.tokens or 0) < TRIVIAL_TOKENS and (event.seconds or 0) < TRIVIAL_SECONDS
        if event.cause in ("agent", "reasoning") or not is_trivial:  # these two cost more than time
            groups[event.cause or "undecided"].append(event)
    for cause, group in groups.items():
        if recent := [event for event in group if _is_recent(event, conversation)]:
            cost = sum(event.tokens or 0 for event in group)
            seconds = sum(event.seconds or 0 for event in group)
            figures = [_when(group), f"{tokens(cost)} tokens read" if cost else "", about(seconds) if seconds else ""]
            costliest = max(recent, key=lambda event: event.tokens or 0)
            heading = f"{HEADINGS[cause]}: {', '.join(filter(None, figures))}"
            yield Finding(heading, costliest.text, remedy_for(cause, conversation), cost)


def _when(events: list[Event]) -> str:
    turns = {event.turn for event in events}
    return f"in turn {max(turns)}" if len(turns) == 1 else f"in {counted(len(turns), 'turn')} up to turn {max(turns)}"


def _repeated_reads(conversation: Conversation, events: list[Event]) -> Iterator[Finding]:
    by_path = defaultdict(list)
    for event in events:
        if event.kind is EventKind.REPEATED_READ:
            by_path[event.text].append(event)
    repeated = [reads for reads in by_path.values() if len(reads) > 1 and _is_recent(reads[-1], conversation)]
    repeated.sort(key=_tokens_of, reverse=True)
    cost = sum(map(_tokens_of, repeated))
    if cost >= TRIVIAL_TOKENS:
        named = "; ".join(f"{reads[0].text} was read {len(reads) + 1} times" for reads in repeated[:3])
        heading = f"The same file was read again and again: about {tokens(cost)} tokens"
        yield Finding(heading, f"{named}.", "Tell the agent to search it, or to read a line range.", cost)


def _tokens_of(events: list[Event]) -> int:
    return sum(event.tokens or 0 for event in events)


def _frequent_rescues(conversation: Conversation, events: list[Event]) -> Iterator[Finding]:
    """Yield what to look at, if replies go wrong often."""
    turns = {event.turn for event in events if event.kind is EventKind.RESCUE and _is_recent(event, conversation)}
    if len(turns) >= OFTEN:
        if sampling := _latest_text(EventKind.SAMPLING, events):
            remedy = "Use the sampling that the model's card advises, never temperature 0, or a larger quantisation."
        else:
            remedy = "Check that the server has the model's own chat template, and that it is a recent build."
        yield Finding(
            f"Replies go wrong often: in {len(turns)} of the last {RECENT_TURNS} turns",
            sampling or "None of them repeated itself.",
            remedy,
        )


def _large_opening(events: list[Event]) -> Iterator[Finding]:
    if sizes := _latest_text(EventKind.LARGE_OPENING, events):
        remedy = "Drop tools and MCP servers that you do not need, shorten the instructions, or enlarge the window."
        yield Finding("The system prompt and the tools are large", f"They are {sizes}.", remedy)
