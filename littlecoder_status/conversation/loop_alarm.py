"""Tells the model and the user when a run is stuck in a loop."""

from ..store.events import EventKind
from ..text import printable
from ..watchdog.history.loops import REPEATS, Loop, find_loop, with_an_alarm
from .revise import store_edits
from .turn import Attempt

_TIMES_TO_TELL = {REPEATS * 2**doublings for doublings in range(8)}


def sound_any_alarm(attempt: Attempt) -> Attempt:
    """The model is told once. The user is told again whenever the count has doubled."""
    turn = attempt.turn
    if not (turn.occasion.stores_edits and turn.occasion.is_a_request):
        return attempt
    loop = None if turn.service.settings.no_loop_alarm else find_loop(attempt.history)
    if loop:
        attempt = store_edits(attempt, with_an_alarm(attempt.history, loop))
    times = loop.times if loop else 0
    if times != attempt.conversation.repeats:
        turn.store.set_repeats(turn.conversation_id, times)
        if loop and times in _TIMES_TO_TELL:
            turn.journal.notice(EventKind.LOOP, _described(loop), times)
    return attempt


def _described(loop: Loop) -> str:
    calls = printable("; ".join(loop.calls))
    if loop.times == REPEATS:
        return (
            f"Loop: the model got the same result {loop.times} times from {calls}. lcs told it to try something else."
        )
    return f"The loop goes on: the same result {loop.times} times from {calls}. Stop the model, and give it a hint."
