"""Tells the model and the user when a run is stuck in a loop."""

from ...store.events import EventKind
from ...text import printable
from ...watchdog.history.loops import REPEATS, Loop, find_loop, with_an_alarm
from ..scope import Scope
from ..turn import Attempt
from .revise import store_edits

_TIMES_TO_TELL = {REPEATS * 2**doublings for doublings in range(8)}


def sound_any_alarm(scope: Scope, attempt: Attempt) -> Attempt:
    """Tell the model of a loop once, and the user again whenever its count has doubled."""
    if not scope.occasion.is_a_request:
        return attempt
    loop = None if scope.settings.no_loop_alarm else find_loop(attempt.history)
    if loop:
        attempt = store_edits(scope, attempt, with_an_alarm(attempt.history, loop))
    times = loop.times if loop else 0
    if times != attempt.conversation.repeats:
        scope.store.set_repeats(scope.conversation_id, times)
        if loop and times in _TIMES_TO_TELL:
            scope.changes.notice(EventKind.LOOP, _described(loop), times)
    return attempt


def _described(loop: Loop) -> str:
    calls = printable("; ".join(loop.calls))
    if loop.times == REPEATS:
        return (
            f"Loop: the model got the same result {loop.times} times from {calls}. lcs told it to try something else."
        )
    return f"The loop goes on: the same result {loop.times} times from {calls}. Stop the model, and give it a hint."
