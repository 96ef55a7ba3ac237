"""The first rung, which needs no model: removes old reasoning, then folds finished tasks, then drops old outputs."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from ..bytes_per_token import CODE_BYTES_PER_TOKEN
from ..handover.handover import folded, has_the_pins
from ..history.history import History
from ..model import Model
from ..transcript.tasks import possible_starts, start_of_the_task_in_hand
from ..window import Window
from .drop import with_old_steps_dropped, without_old_reasoning
from .need import Method, Need, Offer


async def fold_and_drop(history: History, need: Need, model: Model) -> AsyncIterator[Offer]:
    """Offer folds and drops, to be taken only if enough. A summary after one would lack the cache and the outputs."""
    if not need.may_fold or need.is_manual:
        return
    offer = None
    for offer in folds(history, need.window, need.window.enough_after_a_fold):
        yield offer
    if offer:  # a summary takes so long that a near miss is the better choice
        yield replace(offer, target=offer.target + need.window.least_gain)


def folds(history: History, window: Window, target: float) -> Iterator[Offer]:
    """Offer ever smaller histories. Each makes all its changes at once, as the server reads again from the first."""
    for smaller in _ever_smaller(history, window):
        if method := _method_of(smaller, history):
            yield Offer(_with_the_end_renewed(smaller, history, window), target, method, only_if_enough=True)


def _ever_smaller(history: History, window: Window) -> Iterator[History]:
    """Yield the history after each way in turn. Each is tried with the most recent turns spared, and then without."""
    history = without_old_reasoning(history)
    yield history
    with_a_fold = {}
    for spared in (window.tail * CODE_BYTES_PER_TOKEN, 0):
        start = _start_after_a_fold(history, spared)
        with_a_fold[spared] = folded(history, start, window.handover_bytes) if start > history.start else history
        if start > history.start:
            yield with_a_fold[spared]
    for spared, smaller in with_a_fold.items():
        yield with_old_steps_dropped(smaller, spared)


def _method_of(smaller: History, history: History) -> Method | None:
    if smaller.start > history.start:
        return "fold"
    kinds = {edit.kind for _, edit in smaller.edits_since(history)}
    if "drop" in kinds:
        return "drop"
    return "reasoning" if kinds else None


def _with_the_end_renewed(smaller: History, history: History, window: Window) -> History:
    """Write the handover's end again if it lacks a pin. It is otherwise left alone, to keep the cache."""
    if smaller.start > history.start or has_the_pins(smaller):
        return smaller
    return folded(smaller, smaller.start, window.handover_bytes)


def _start_after_a_fold(history: History, spared: int) -> int:
    """Return the index up to which a fold hides. The task in hand stays, and so do the newest `spared` bytes."""
    recent = history.start_of_the_newest(spared)
    in_hand = start_of_the_task_in_hand(history.transcript)
    finished = [start for start in possible_starts(history.transcript, history.start) if start <= in_hand]
    if not finished or recent == history.start:
        return history.start
    return min((start for start in finished if start >= recent), default=finished[0])
