"""The ladder: five ways to make a request smaller. Each is taken only while the request is too large."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from .compaction import summarise_the_oldest_part
from .fold import fold_and_drop
from .history import History
from .model import Model
from .need import Method, Need, Offer, Rung
from .read_guard import cut_new_outputs, cut_what_no_compaction_can_save
from .shorten import shorten_the_newest_message, shorten_what_is_old
from .summary import NoSummary

COMPACTIONS: tuple[Rung, ...] = (fold_and_drop, summarise_the_oldest_part)
LADDER: tuple[Rung, ...] = (*COMPACTIONS, cut_new_outputs, shorten_what_is_old, shorten_the_newest_message)


@dataclass(frozen=True)
class Change:
    """It has to be stored before it is used. Sizes are in tokens."""

    history: History
    method: Method | None
    """None if it is no compaction, as it changes nothing that the model has read."""
    before: int
    after: int


async def fit(history: History, need: Need, model: Model) -> AsyncIterator[Change | NoSummary]:
    used, has_compacted = await model.count(history.view()), False
    # An output that has to be cut in any case is cut first, so that no summary is written for its sake.
    rungs = [cut_what_no_compaction_can_save, *LADDER]
    while rungs:
        rung = rungs.pop(0)
        is_due = need.wants_a_compaction(used) and not has_compacted
        if not (is_due if rung in COMPACTIONS else used > need.window.limit):
            continue
        taken = None
        try:
            async for offer in rung(history, need, model):
                size = await model.count(offer.history.view())
                if offer.is_a_piece:
                    history = offer.history
                    yield Change(history, None, used, size)
                elif size <= offer.target or (size < used and not offer.only_if_enough):
                    taken = Change(offer.history, _method_of(offer, history, need), used, size)
                    if size <= offer.target:
                        break
        except NoSummary as failure:
            yield failure
            need, used = replace(need, may_summarise=False), await model.count(history.view())
            rungs.insert(0, rung)
        if taken:
            yield taken
            history, used = taken.history, taken.after
            has_compacted |= rung in COMPACTIONS


def _method_of(offer: Offer, before: History, need: Need) -> Method | None:
    rewrites = any(at < need.already_sent for at, _ in offer.history.edits_since(before))
    return offer.method or ("shorten" if rewrites or offer.history.handover != before.handover else None)
