"""Gives the model each change of the pins with its next request."""

from dataclasses import replace

from ...store.events import EventKind
from ...watchdog.handover.handover import with_the_end_renewed
from ...watchdog.history.history import History
from ...watchdog.history.pins import estimated_tokens, with_the_pins
from ...watchdog.messages import byte_length
from ..occasion import IDLE
from ..scope import Scope
from ..turn import Attempt


def bring_the_pins(scope: Scope, attempt: Attempt) -> Attempt:
    """Return the attempt with the pins. They go into the handover only if the server has to read that anew anyway."""
    conversation = attempt.conversation
    history = replace(attempt.history, pin_notes=scope.store.pin_notes.of(conversation, attempt.history))
    if history.handover and scope.store.revisions.is_unsent(conversation):
        history = _with_the_pins_in_the_handover(scope, history, attempt.window.handover_bytes)
    attempt = replace(attempt, history=with_the_pins(history))
    if sum(map(byte_length, history.pins)) > attempt.window.pin_bytes:  # they were made for a larger window
        scope.changes.warn_once(EventKind.CROWDED_BY_PINS, blame_on_the_pins(attempt))
    return attempt


def _with_the_pins_in_the_handover(scope: Scope, history: History, room: int) -> History:
    stored = history.handover
    renewed = with_the_end_renewed(history, room).handover
    if not (stored and renewed) or renewed == stored:
        return history
    renewed = replace(renewed, anchor=stored.anchor)
    scope.store.edits.rewrite(scope.conversation_id, stored, renewed)
    return history.with_handover(renewed)


def blame_on_the_pins(attempt: Attempt) -> str:
    """Return two sentences for the user if the pins take a share of the window that matters, or else nothing."""
    size = estimated_tokens(attempt.history.pins)
    if size < attempt.window.least_gain:
        return ""
    share = attempt.window.percent(size)
    return f"Your pins take about {share} of the window, and no compaction can shrink them. See `lcs unpin`."


def settle_the_pins(scope: Scope, attempt: Attempt) -> None:
    """Store where the server is about to read the pins. Call it after fitting, since a compaction moves them."""
    conversation = attempt.conversation
    history = attempt.history
    if not (scope.occasion.is_a_request or scope.occasion is IDLE):
        return
    if scope.store.revisions.is_unsent(conversation):
        scope.store.revisions.mark_as_sent(conversation)

    newest = len(history.messages) - 1
    note = history.pin_notes.get(newest)
    if scope.occasion.is_a_request and note != scope.store.pin_notes.of(conversation, history).get(newest):
        scope.store.pin_notes.set_the_newest(conversation, history)
        scope.changes.log(EventKind.PIN, "Told the model which pins hold now.")
