"""Gives the model each change of the pins with its next request."""

from dataclasses import replace

from ...store.events import EventKind
from ...watchdog.bytes_per_token import CODE_BYTES_PER_TOKEN
from ...watchdog.handover.handover import with_the_end_renewed
from ...watchdog.history.pins import with_the_pins
from ...watchdog.messages import byte_length
from ..scope import Scope
from ..turn import Attempt


def bring_the_pins(scope: Scope, attempt: Attempt) -> Attempt:
    """Return the attempt with the pins. They go into the handover only if the server has to read that anew anyway."""
    conversation = attempt.conversation
    history = replace(attempt.history, pin_notes=scope.store.pin_notes.of(conversation, attempt.history))
    lineage = scope.store.revisions.lineage(conversation.id, conversation.revision)
    is_unread = bool(lineage) and lineage[0].turn > conversation.turns
    if is_unread and history.handover and not history.pin_notes:
        stored = history.handover
        history = with_the_end_renewed(history, attempt.window.handover_bytes)
        if history.handover and history.handover != stored:
            history = history.with_handover(replace(history.handover, anchor=stored.anchor))
            scope.store.edits.rewrite(conversation.id, stored, history.handover or stored)

    size = sum(map(byte_length, history.pins))
    if size > attempt.window.pin_bytes:  # they were made for a larger window
        share = attempt.window.percent(size / CODE_BYTES_PER_TOKEN)
        text = f"Your pins take about {share} of this window, and no compaction can shrink them. See `lcs unpin`."
        scope.changes.warn_once(EventKind.CROWDED_BY_PINS, text)
    return replace(attempt, history=with_the_pins(history))


def store_the_note_on_pins(scope: Scope, attempt: Attempt) -> None:
    """Store the newest message's note once the request has been fitted, since a compaction may replace it."""
    history = attempt.history
    newest = len(history.messages) - 1
    note = history.pin_notes.get(newest)
    if note != scope.store.pin_notes.of(attempt.conversation, history).get(newest):
        scope.store.pin_notes.set_the_newest(attempt.conversation, history)
        if note:
            scope.changes.log(EventKind.PIN, "Told the model which pins hold now.")
