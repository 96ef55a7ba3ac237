"""The watchdog's state machine.

armed          usage >= threshold                       compact
armed          a compaction would free under 5 points   paused; or wait, if the newest exchange is the obstacle
paused         usage < threshold - 5, a clear, or a manual compaction that frees 5 points          armed
armed, paused  the request does not fit                 compact, if that makes it fit
off            only the read-guard and manual compactions
"""

from dataclasses import dataclass
from typing import Literal

from . import read_guard
from .compaction import Plan, plan
from .history import History
from .model import Model
from .window import Window

State = Literal["armed", "paused", "off"]


@dataclass(frozen=True)
class Decision:
    history: History
    """With any new trims."""
    used: int
    state: State
    compaction: Plan | None = None


def is_quiet(state: State, most_tokens: int, window: Window) -> bool:
    """Whether a request of at most this size needs no decision, and so no counting."""
    return most_tokens <= window.limit and most_tokens < (window.calm if state == "paused" else window.threshold)


async def decide(
    history: History, state: State, window: Window, model: Model, *, manual: bool, guard: bool
) -> Decision:
    usual, deeper = read_guard.usual_cuts(history, window), read_guard.deeper_cuts(history, window)
    while True:
        used = await model.count(history.view())
        fits = used <= window.limit
        due = manual or (state != "off" and not fits) or (state == "armed" and used >= window.threshold)
        option = await plan(history, window, used, model) if due else None
        if fits or not guard or (option and option.tokens < window.calm):
            break
        has_room = option is not None and option.floor + window.summary <= window.limit
        cut = next(usual, None) or (None if has_room else next(deeper, None))
        if not cut:
            break
        history = history.trimmed(*cut)

    if state == "paused" and used < window.calm:
        state = "armed"
    if not option:
        return Decision(history, used, state)
    freed = used - option.tokens
    rescues = not fits and option.floor <= window.limit
    worthwhile = state == "armed" and freed >= window.worthwhile and option.floor < window.tokens
    if rescues or (option.drops_a_turn and (manual or worthwhile)):
        return Decision(history, used, state, option)
    if state == "armed" and used >= window.threshold and freed + option.newest < window.worthwhile:
        state = "paused"
    return Decision(history, used, state)


def state_after_compaction(state: State, before: int, after: int, window: Window, *, manual: bool) -> State:
    if state == "off":
        return state
    if after < window.calm:
        return "armed"
    if before - after < window.worthwhile:
        return "paused"
    return "armed" if manual else state
