"""`lcs compact --undo`."""

import time

import click

from ..status import COMPACTING, activity_of
from ..store import Store
from ..store.records import Conversation, Event
from ..watchdog.window import Window
from .common import refuse_if_rewound


def undone(store: Store, conversation: Conversation, name: str | None) -> str:
    """Says what it did."""
    if activity_of(conversation) == COMPACTING:
        raise click.ClickException("A compaction is under way. Take it back when it has ended.")
    if conversation.pending == "compact":
        store.command_done(conversation.id, "compact")
        return f'Cancelled the pending compaction of "{conversation.title}".'
    refuse_if_rewound(name)
    turn = conversation.compacted_in
    freed = _freed_in(store.events(conversation.id), turn)
    if turn is None or freed is None or not conversation.serving.n_ctx:
        raise click.ClickException(f'"{conversation.title}" has no compaction that can be taken back.')

    responses = store.responses(conversation.id)
    window = Window(conversation.serving.n_ctx, responses[-1].compact_at if responses else None)
    size = _size_without_it(conversation, turn, freed)
    share = f"about {window.percent(size)} of the window"
    if size > window.limit:
        remedy = "Correct the summary with `lcs summary --edit`, or keep a text with `lcs pin`."
        raise click.ClickException(f"Without it the history would take {share}, and not fit. {remedy}")
    store.edits.take_back(conversation.id, turn)
    store.add_event(conversation.id, Event(turn, "undo", "Took back the compaction, as you asked.", at=time.time()))
    again = " That is past the threshold, so its next request compacts it anew." if size >= window.threshold else ""
    return f'Took back the last compaction of "{conversation.title}". It takes {share} again.{again}'


def _freed_in(events: list[Event], turn: int | None) -> int | None:
    """None if an earlier release compacted, which did not note it."""
    freed = None
    for event in events:
        if event.turn == turn and event.kind == "undo":
            freed = None
        elif event.turn == turn and event.kind == "compaction" and event.tokens is not None:
            freed = (freed or 0) + event.tokens
    return freed


def _size_without_it(conversation: Conversation, turn: int, freed: int) -> int:
    last = conversation.last_turn
    if last.context_tokens is not None:
        return last.context_tokens + freed
    return last.prompt_tokens + (freed if turn <= conversation.turns else 0)  # or that prompt came before it
