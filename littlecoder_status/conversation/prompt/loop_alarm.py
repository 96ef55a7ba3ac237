"""Tells the model and the user when a run is stuck in a loop."""

from dataclasses import replace

from ...store.events import EventKind
from ...text import about, printable, tokens
from ...watchdog.history.loop_breaking import must_end, with_an_alarm, with_the_turn_ended
from ...watchdog.history.loops import Loop, find_loop
from ..scope import Scope
from ..turn import Attempt
from .revise import store_edits


def sound_any_alarm(scope: Scope, attempt: Attempt) -> Attempt:
    """Return the attempt with any loop that it is in. The user is told when one begins, and what it cost at its end."""
    if not scope.occasion.is_a_request:
        return attempt
    loop = None if scope.settings.no_loop_alarm else find_loop(attempt.history)
    before = attempt.conversation.repeats
    if loop:
        tell = with_the_turn_ended if must_end(loop) else with_an_alarm
        attempt = store_edits(scope, attempt, tell(attempt.history, loop))
        if not before:
            text = f"Loop: the model got {described(loop)}. lcs told it to try something else."
            scope.changes.notice(EventKind.LOOP, text, loop.times)
    elif before:
        log_the_end_of_the_loop(scope, EventKind.LOOP_ENDED, f"The loop ended after {before} rounds.")
    times = loop.times if loop else 0
    if times != before:
        scope.store.set_repeats(scope.conversation_id, times)
    return replace(attempt, loop=loop)


def described(loop: Loop) -> str:
    return f"the same result {loop.times} times from {printable('; '.join(loop.calls))}"


def log_the_end_of_the_loop(scope: Scope, kind: EventKind, text: str) -> None:
    """Log the text, with what the server has done since the alarm."""
    events = scope.store.events(scope.conversation_id)
    alarm_at = max((event.at for event in events if event.kind is EventKind.LOOP), default=0)
    responses = [response for response in scope.store.responses(scope.conversation_id) if response.at > alarm_at]
    in_vain = responses if kind is EventKind.GAVE_UP else responses[:-1]  # the last reply broke out of the loop
    count = sum((response.usage.input or 0) + (response.usage.output or 0) for response in in_vain)
    seconds = sum(response.seconds or 0 for response in in_vain)
    cost = f" Since the alarm, the server spent {tokens(count)} tokens ({about(seconds)}) on it." if count else ""
    (scope.changes.notice if kind is EventKind.GAVE_UP else scope.changes.log)(kind, text + cost, count, seconds)
