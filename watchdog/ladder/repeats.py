"""The rung before all others: the repeats of a loop go before any real work does."""

import math
from collections.abc import AsyncIterator

from ..history.history import History
from ..history.loop_breaking import without_repeats
from ..model import Model
from .need import Need, Offer


async def hide_the_repeats(history: History, need: Need, model: Model) -> AsyncIterator[Offer]:
    if need.loop and (smaller := without_repeats(history, need.loop)) is not history:
        yield Offer(smaller, math.inf, "loop")
