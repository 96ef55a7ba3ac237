"""Tells the model when a clock that is held steady has fallen far behind."""

from ...watchdog.history.clock_notes import with_the_time
from ..scope import Scope
from ..turn import Attempt
from .revise import store_edits


def tell_the_time(scope: Scope, attempt: Attempt) -> Attempt:
    clock = attempt.turn.held_clock
    return store_edits(scope, attempt, with_the_time(attempt.history, clock)) if clock else attempt
