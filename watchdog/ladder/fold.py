"""The first rung, which needs no model: shortens old reasoning, then folds finished tasks, then drops old outputs."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from ..bytes_per_token import CODE_BYTES_PER_TOKEN
from ..handover.handover import folded, with_the_end_renewed
from ..history.history import History
from ..model import Model
from ..transcript.tasks import possible_starts, start_of_the_latest_message, start_of_the_task_in_hand
from ..window import Window
from .drop import with_old_steps_dropped, without_old_reasoning
from .need import Method, Need, Offer

TAILS_FOR_A_FOLLOW_UP = 2
"""A new message mostly follows the last task up. So a fold first tries to leave this much of the newest work."""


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
            yield Offer(with_the_end_renewed(smaller, window.handover_bytes), target, method, only_if_enough=True)


def _ever_smaller(history: History, window: Window) -> Iterator[History]:
    """Yield the history after each way in turn. Each is tried with the most recent turns spared, and then without."""
    history = without_old_reasoning(history)
    yield history
    tail = window.tail * CODE_BYTES_PER_TOKEN
    in_hand = start_of_the_task_in_hand(history.transcript)
    with_a_fold = {}
    for spared in (TAILS_FOR_A_FOLLOW_UP * tail, tail, 0):
        with_a_fold[spared] = _folded(history, in_hand, spared, window)
        if with_a_fold[spared] is not history:
            yield with_a_fold[spared]
    for spared in (tail, 0):
        yield with_old_steps_dropped(with_a_fold[spared], spared)
    if (latest := start_of_the_latest_message(history.transcript)) > in_hand:  # those may have been tasks after all
        with_all_folded = _folded(history, latest, 0, window)
        yield with_all_folded
        yield with_old_steps_dropped(with_all_folded, 0)


def _method_of(smaller: History, history: History) -> Method | None:
    if smaller.start > history.start:
        return "fold"
    kinds = {edit.kind for _, edit in smaller.edits_since(history)}
    if "drop" in kinds:
        return "drop"
    return "reasoning" if kinds else None


def _folded(history: History, in_hand: int, spared: int, window: Window) -> History:
    """Fold the turns before the index `in_hand`, apart from the newest `spared` bytes."""
    recent = history.start_of_the_newest(spared)
    finished = [start for start in possible_starts(history.transcript, history.start) if start <= in_hand]
    if not finished or recent == history.start:
        return history
    start = min((start for start in finished if start >= recent), default=finished[0])
    return folded(history, start, window.handover_bytes) if start > history.start else history
