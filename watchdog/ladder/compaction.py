"""The second rung: plans a handover, and has its summary written, in batches if the history is too large for one."""

import math
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from ..bytes_per_token import MOST_BYTES_PER_TOKEN
from ..handover.handover import handed_over, keeps_all_that_was_said, without_a_new_summary
from ..history.cuts import SHORTEST_TEXT, halving
from ..history.history import History
from ..messages import is_larger_than, memoised
from ..model import Model, last_passing
from ..transcript.tasks import possible_starts
from ..window import Window
from .drop import without_old_reasoning
from .fold import folds
from .need import Need, Offer
from .summary import SMALLEST_SUMMARY, TOKENS_PER_SENTENCE, Instruction, instruction, request_to_count, summarise


@dataclass(frozen=True)
class Plan:
    """What a summary would make of a request. Sizes are in tokens."""

    start: int
    """The index of the first message that stays as it is."""
    used: int
    """The size of the request now."""
    size: int
    """Its size afterwards, with a summary of full length."""
    smallest: int
    """Its size with no summary, and with only the newest exchange after the handover."""
    newest: int
    """The newest exchange's share of `smallest`."""
    hides_a_reply: bool
    """Whether the handover would hide a reply. If not, there is nothing to summarise."""

    @property
    def gain_by_the_next_turn(self) -> int:
        return self.used - self.size + self.newest


async def summarise_the_oldest_part(history: History, need: Need, model: Model) -> AsyncIterator[Offer]:
    """Offer a summary, or raise NoSummary. If none may be asked for, compact what does not fit without one."""
    window = need.window
    chosen = await plan(history, window, model)
    is_worth_it = _is_worth_a_summary(chosen, need)
    if is_worth_it and need.may_summarise:
        async for offer in _summarised(history, chosen.start, need.focus, window, model):
            yield offer
    elif chosen.used > window.limit and need.state != "off":
        for offer in folds(history, window, window.limit) if need.may_fold else []:
            yield offer
        if is_worth_it:
            summary = without_a_new_summary(history)
            # No summary stands for what is left out, so the digest takes all the room that it can have.
            for room in halving(window.handover_bytes * 8):
                digest = without_old_reasoning(handed_over(history, chosen.start, summary, room))
                is_the_least = room <= max(window.handover_bytes, SHORTEST_TEXT)
                yield Offer(digest, math.inf if is_the_least else window.enough_after_a_fold, "digest")


async def fresh_summary(history: History, window: Window, model: Model) -> str:
    """Return a summary of the whole history, or raise NoSummary. Nothing is changed."""
    offers = [offer async for offer in _summarised(history, len(history.messages), "", window, model)]
    return offers[-1].history.summary


async def could_only_grow(history: History, used: int, window: Window, model: Model) -> bool:
    """Return whether there are turns to summarise, but even a summary of one sentence would free none of `used`."""
    chosen = await plan(history, window, model)
    return chosen.hides_a_reply and chosen.size - window.summary + TOKENS_PER_SENTENCE >= used


def _is_worth_a_summary(chosen: Plan, need: Need) -> bool:
    window = need.window
    used = chosen.used
    if not chosen.hides_a_reply:
        return False
    if need.is_manual:
        return True
    if used > window.limit:
        return chosen.smallest <= window.limit or used - chosen.smallest >= window.least_gain
    if used < window.threshold and chosen.size > window.compact_from:
        return False  # it would be for the sake of a long reply, and still not leave that enough room
    return used - chosen.size >= window.least_gain


async def plan(history: History, window: Window, model: Model) -> Plan:
    starts = possible_starts(history.transcript, history.start)

    def trial(start: int) -> History:
        return _compacted(history, start, "", window)

    shortest = trial(starts[0]).view()
    used = await model.count(history.view())
    smallest = await model.count(shortest)
    handover_alone = await model.count(shortest[:1])
    target = min(window.rearm_below, window.compact_from)
    room = min(window.tail, (used - handover_alone) / 2, target - handover_alone - window.summary)

    without_reasoning = without_old_reasoning(history)

    async def tail_fits(start: int) -> bool:
        tail = replace(without_reasoning, start=start).tail()
        if is_larger_than(tail, room * MOST_BYTES_PER_TOKEN) or _holds_a_large_old_output(history, start, window):
            return False
        return await model.count([shortest[0], *tail]) - handover_alone <= room

    start = await last_passing(starts, tail_fits) or starts[0]
    size = smallest if start == starts[0] else await model.count(trial(start).view())
    hides_a_reply = any(history.start <= reply < start for reply in history.transcript.replies)
    return Plan(start, used, size + window.summary, smallest, smallest - handover_alone, hides_a_reply)


def _holds_a_large_old_output(history: History, start: int, window: Window) -> bool:
    """Return whether a large old output would stay in view. The summary covers it, so it is not worth that."""
    old = range(start, history.transcript.newest_reply)
    return any(
        history.transcript.kind(at) == "output" and history.shown(at).size > window.large_output_bytes for at in old
    )


def _compacted(history: History, start: int, summary: str, window: Window) -> History:
    return without_old_reasoning(handed_over(history, start, summary, window.handover_bytes))


def _instruction(history: History, start: int, focus: str, window: Window) -> Instruction:
    room = window.handover_bytes
    key = (keeps_all_that_was_said, history.origin, history.pins, start, room)
    is_kept = memoised(history.memo, key, lambda: keeps_all_that_was_said(history, start, room))
    return instruction(history, window, focus, keeps_the_dialogue=is_kept)


async def _summarised(history: History, start: int, focus: str, window: Window, model: Model) -> AsyncIterator[Offer]:
    """Offer the history with all before the index `start` behind a summary, after any batches that this needs."""
    transcript = history.transcript
    asked = _instruction(history, start, focus, window)

    async def room_after(end: int) -> int:
        view = history.view(end)
        if is_larger_than(view, window.tokens * MOST_BYTES_PER_TOKEN):
            return 0
        return window.tokens - await model.count(request_to_count(view, asked.text))

    async def leaves_ample_room(end: int) -> bool:
        return await room_after(end) >= 2 * window.summary

    end = transcript.newest_reply + 1
    if start < end and await room_after(end) < window.summary:
        end -= 1  # the newest reply stays in view anyway, and the summary needs its room
    while history.start < transcript.newest_reply and await room_after(end) < SMALLEST_SUMMARY:
        ends = transcript.replies_between(history.start + 1, len(transcript))
        batch_end = await last_passing(ends, leaves_ample_room) or ends[0]
        summary = await summarise(history.view(batch_end), asked, window, model)
        history = handed_over(history, batch_end, summary, window.handover_bytes)
        asked = _instruction(history, max(start, history.start), focus, window)
        yield Offer(history, math.inf, "summary", is_a_batch=True)

    summary = await summarise(history.view(end), asked, window, model) if history.start < end else history.summary
    yield Offer(_compacted(history, max(start, history.start), summary, window), math.inf, "summary")
