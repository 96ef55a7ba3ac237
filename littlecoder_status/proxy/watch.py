"""Carries out the watchdog's decisions on one request."""

from collections.abc import Callable

from ..watchdog import policy
from ..watchdog.compaction import Plan, compact
from ..watchdog.history import History
from .served_model import ServedModel


async def watch(
    history: History, model: ServedModel, *, guard: bool, on_compaction: Callable[[], None]
) -> tuple[History, int]:
    """The history with its new edits, each stored by now, and its size in tokens."""
    journal, window = model.journal, model.window
    manual = journal.conversation.pending == "compact"
    decision = await policy.decide(history, journal.conversation.watchdog, window, model, manual=manual, guard=guard)
    journal.trims(history, decision.history)
    history, used, state = decision.history, decision.used, decision.state
    if decision.compaction:
        on_compaction()
        with journal.compacting():
            history, used = await _compact(history, used, decision.compaction, model)
        state = policy.state_after_compaction(state, decision.used, used, window, manual=manual)
    elif manual:
        journal.notice("skip", "Did not compact: there are no earlier turns to summarise.")
    if manual and journal.refresh().pending == "compact":
        journal.update(pending=None)
    journal.state(state, model.share(used))
    return history, used


async def _compact(history: History, used: int, plan: Plan, model: ServedModel) -> tuple[History, int]:
    journal, before = model.journal, model.share(used)
    async for step in compact(history, model.window, plan, model):
        history = step.history
        journal.compaction(history, counts=step.final)
        if step.flaw:
            journal.notice("digest", f"No usable summary ({step.flaw}); a digest of the tool calls stands in for it.")
    used = await model.count(history.view())
    journal.notice("compaction", f"Compacted the history from {before} to {model.share(used)} of the window.")
    return history, used
