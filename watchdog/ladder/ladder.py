"""The ladder: five ways to make a request smaller. Each is taken only while the request is too large."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from ..history.history import History
from ..history.pins import with_the_pins
from ..model import Model
from .compaction import summarise_the_oldest_part
from .fold import fold_and_drop
from .need import Method, Need, Offer, Rung
from .read_guard import cut_new_outputs, cut_what_no_compaction_can_save
from .repeats import hide_the_repeats
from .shorten import shorten_the_newest_message, shorten_what_is_old
from .summary import NoSummary

COMPACTIONS: tuple[Rung, ...] = (fold_and_drop, summarise_the_oldest_part)
LADDER: tuple[Rung, ...] = (*COMPACTIONS, cut_new_outputs, shorten_what_is_old, shorten_the_newest_message)


@dataclass(frozen=True)
class Change:
    """One step down the ladder, which has to be stored before it is used. Sizes are in tokens."""

    history: History
    method: Method | None
    """The method of the compaction, or None if the change touches nothing that the model has read."""
    before: int
    after: int


async def fit(
    history: History, need: Need, model: Model, compacted_model: Model | None = None
) -> AsyncIterator[Change | NoSummary]:
    """Yield each change that the request needs, and each summary that failed.

    A compaction loses the cache, so it also ends the notes on the system prompt. `compacted_model` has the system
    prompt that the model gets from then on.
    """
    compacted_model = compacted_model or model
    used = await model.count(history.view())
    has_compacted = False
    # An output that has to be cut in any case is cut first, so that no summary is written for its sake.
    rungs = [hide_the_repeats, cut_what_no_compaction_can_save, *LADDER]
    while rungs:
        rung = rungs.pop(0)
        if rung is hide_the_repeats:
            is_due = need.must_hide_repeats or need.wants_a_compaction(used)
        elif rung in COMPACTIONS:
            is_due = need.wants_a_compaction(used) and not has_compacted
        else:
            is_due = used > need.window.limit
        if not is_due:
            continue
        taken = None
        try:
            async for offer in rung(history, need, model):
                method = _method_of(offer, history, need)
                smaller = with_the_pins(replace(offer.history, notes={}, pin_notes={})) if method else offer.history
                size = await (compacted_model if method else model).count(smaller.view())
                if offer.is_a_batch:
                    yield Change(smaller, method, used, size)
                    history = smaller
                    model = compacted_model
                elif size <= offer.target or (size < used and not offer.only_if_enough):
                    taken = Change(smaller, method, used, size)
                    if size <= offer.target:
                        break
        except NoSummary as failure:
            yield failure
            need = replace(need, may_summarise=False)
            used = await model.count(history.view())
            rungs.insert(0, rung)
        if taken:
            yield taken
            history = taken.history
            used = taken.after
            has_compacted |= rung in COMPACTIONS
            if taken.method:
                model = compacted_model


def _method_of(offer: Offer, before: History, need: Need) -> Method | None:
    if offer.method:
        return offer.method
    edits_what_was_read = any(at < need.already_sent for at, _ in offer.history.edits_since(before))
    return "shorten" if edits_what_was_read or offer.history.handover != before.handover else None
