"""The first rung: finished tasks fold into the handover, and old steps lose their bulk. It needs no model."""

from collections.abc import AsyncIterator, Iterator

from ..handover.handover import folded
from ..history.history import History
from ..model import Model
from ..transcript.tasks import possible_starts, start_of_the_task_in_hand
from ..window import Window
from .drop import with_old_steps_dropped
from .need import Need, Offer

BYTES_PER_TOKEN = 3


async def fold_and_drop(history: History, need: Need, model: Model) -> AsyncIterator[Offer]:
    """Only if that is enough, since a summary afterwards would have neither the cache nor the outputs to go by."""
    if need.may_fold and not need.is_manual:
        for offer in folds(history, need.window, need.window.enough_after_a_fold):
            yield offer


def folds(history: History, window: Window, target: float) -> Iterator[Offer]:
    """All at once but the most recent: the server reads again from the first change, however many follow."""
    for spared in (window.tail * BYTES_PER_TOKEN, 0):
        start = _start_after_a_fold(history, spared)
        smaller = history
        if start > history.start or history.pins or (history.handover and not history.handover.is_clear):
            smaller = folded(history, start, window.handover_bytes)
        smaller = with_old_steps_dropped(smaller, spared)
        if start > history.start or smaller.edits_since(history):
            yield Offer(smaller, target, "fold" if start > history.start else "drop", only_if_enough=True)


def _start_after_a_fold(history: History, spared: int) -> int:
    """The task in hand stays as real turns, and so do the newest `spared` bytes."""
    recent = history.start_of_the_newest(spared)
    starts, in_hand = possible_starts(history.transcript, history.start), start_of_the_task_in_hand(history.transcript)
    finished = [start for start in starts if start <= in_hand]
    if not finished or recent == history.start:
        return history.start
    return min((start for start in finished if start >= recent), default=finished[0])
