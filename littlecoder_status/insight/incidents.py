"""How a run ended, and all that went wrong in it, for the user who was away."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from ..status import activity_of
from ..store.events import Event, EventKind
from ..store.records import Conversation, Response

INCIDENTS = {
    EventKind.REFUSAL: "A request got no reply",
    EventKind.TRUNCATED_REPLY: "A reply was cut",
    EventKind.TRUNCATED_PROMPT: "The server cut the prompt",
    EventKind.RETRY: "A reply was wasted",
    EventKind.RESCUE: "A reply went wrong",
    EventKind.GAVE_UP: "lcs ended the turn",
    EventKind.NO_SUMMARY: "A summary failed",
    EventKind.LOOP: "A loop of calls began",
    EventKind.LOOP_ENDED: "The loop ended",
    EventKind.OUTAGE: "The server was away",
    EventKind.RELAXED_TOOL: "The server refused a tool",
}
"""The kinds of event that are incidents, each with a name that quotes nothing of the conversation."""


@dataclass(frozen=True)
class Incident:
    event: Event
    times: int
    """How often it came in a row, as when an agent asks again for what was refused."""

    @property
    def name(self) -> str:
        return INCIDENTS[self.event.kind]

    @property
    def when(self) -> str:
        repeats = f", {self.times} times" if self.times > 1 else ""
        return f"{_moment(self.event.at)}, turn {self.event.turn}{repeats}"


def incidents(events: list[Event]) -> list[Incident]:
    """Return every incident, the oldest first."""
    relevant = [event for event in events if event.kind in INCIDENTS]
    runs = [list(run) for _, run in groupby(relevant, lambda event: (event.turn, event.text))]
    return [Incident(run[0], len(run)) for run in runs]


def how_it_ended(conversation: Conversation, responses: list[Response], events: list[Event]) -> str:
    """Return a sentence on the latest request. Whether the task is done, lcs cannot know."""
    asked = _moment(conversation.visit.active)
    last = next((response for response in reversed(responses) if response.kind == "turn"), None)
    if conversation.refusal:
        return f"The last request, on {asked}, got no reply: {conversation.refusal}."
    if last is None or last.at < conversation.visit.active:
        if activity := activity_of(conversation):
            return f"The last request, on {asked}, is under way: {activity}."
        return f"The last request, on {asked}, has had no whole reply."
    turn = f"turn {last.turn}, on {_moment(last.at)}"
    if cause := conversation.last_turn.ended_by_lcs:
        return f"lcs ended {turn}: {cause}."
    if any(event.kind is EventKind.TRUNCATED_REPLY and event.turn == last.turn for event in events):
        return f"The last reply was cut, in {turn}."
    if conversation.last_turn.awaits_tools:
        return f"The model called a tool in {turn}, and the agent has sent no result since."
    if conversation.last_turn.relayed is None:
        return f"The last reply did not reach its end, in {turn}."
    return f"The model ended its work in {turn}."


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%b %d at %H:%M}"
