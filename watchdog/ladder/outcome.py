"""What follows from a pass down the ladder, for the watchdog's state and for the next summary."""

from dataclasses import dataclass

from ..history.history import History
from ..model import Model
from ..state import Outcome
from .compaction import plan
from .need import Method, Need

LONGEST_BACKOFF_TURNS = 8


@dataclass(frozen=True)
class SummaryBackoff:
    """The wait after failed summaries. After one there is none, and a model that keeps failing is asked less often."""

    failures: int = 0
    next_turn: int = 0

    def after_a_failure(self, turn: int) -> "SummaryBackoff":
        return SummaryBackoff(self.failures + 1, turn + min(2**self.failures, LONGEST_BACKOFF_TURNS))


async def outcome_of(
    history: History, need: Need, model: Model, method: Method | None, freed: int, *, summary_failed: bool
) -> Outcome:
    """Return the size that is left, and what a compaction gained or could gain. Without one, `method` is None."""
    used = await model.count(history.view())
    gain = None
    if method in ("reasoning", "fold", "drop", "summary"):
        gain = freed
    elif not summary_failed and used >= need.window.threshold and need.wants_a_compaction(used):
        gain = (await plan(history, need.window, model)).gain_by_the_next_turn
    return Outcome(used, gain, need.is_manual)
