"""Plans a handover, and has its summary written: in pieces, if the history is too large to summarise at once."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from .handover import Brief, handed_over
from .history import History
from .messages import size_of
from .model import Model, last_passing
from .summary import MOST_BYTES_PER_TOKEN, SMALLEST_SUMMARY, as_user_turn, summarise
from .window import Window


@dataclass(frozen=True)
class Plan:
    """What a summary would make of a request. Sizes are in tokens."""

    start: int
    """The index of the first message that stays as it is."""
    brief: Brief
    size: int
    """The request afterwards, with a summary of full length."""
    smallest: int
    """The same with no summary, and only the newest exchange after the handover."""
    newest: int
    """The newest exchange's part in that."""
    hides_a_reply: bool
    """If not, there is nothing to summarise."""


async def plan(history: History, used: int, brief: Brief, window: Window, model: Model) -> Plan:
    starts = _possible_starts(history)

    def trial(start: int) -> History:
        return handed_over(history, start, "", brief, history.transcript.newest_mark)

    # A large system prompt leaves the handover less room.
    usual = brief.budget
    for budget, must_stay_under in [(usual, window.rearm_below - window.tail), (usual // 2, window.limit), (0, 0)]:
        brief = replace(brief, budget=budget)
        shortest = trial(starts[0]).view()
        handover_alone = await model.count(shortest[:1])
        if handover_alone + window.summary <= must_stay_under:
            break
    smallest = await model.count(shortest)
    target = min(window.rearm_below, window.compact_from)
    room = min(window.tail, (used - handover_alone) / 2, target - handover_alone - window.summary)

    async def tail_fits(start: int) -> bool:
        tail = replace(history, start=start).tail()
        if size_of(tail) > room * MOST_BYTES_PER_TOKEN or _holds_a_large_old_output(history, start, window):
            return False
        return await model.count([shortest[0], *tail]) - handover_alone <= room

    start = await last_passing(starts, tail_fits) or starts[0]
    size = smallest if start == starts[0] else await model.count(trial(start).view())
    hides_a_reply = any(history.start <= reply < start for reply in history.transcript.replies)
    return Plan(start, brief, size + window.summary, smallest, smallest - handover_alone, hides_a_reply)


def _holds_a_large_old_output(history: History, start: int, window: Window) -> bool:
    """The summary knows of it, so it is not worth the server's reading it again."""
    old = range(start, history.transcript.newest_reply)
    return any(history.transcript.kind(at) == "output" and history.shown(at).size > window.large_output for at in old)


def _possible_starts(history: History) -> list[int]:
    """Where the messages that stay may begin, newest first. They hold every unread output, and each output's call."""
    transcript = history.transcript
    starts = []
    for reply, mark in zip(transcript.replies, transcript.marks, strict=True):
        following = transcript.after(mark)
        turns = [at for at in following if transcript.messages[at].role != "tool" and transcript.kind(at) != "output"]
        has_unread_output = mark == transcript.newest_mark and len(turns) < len(following)
        starts += [reply] if has_unread_output else [reply, *turns[:1]]
    return [start for start in reversed(starts) if start >= history.start] or [history.start]


async def summarise_in_pieces(
    history: History, chosen: Plan, asked: str, window: Window, model: Model
) -> AsyncIterator[tuple[History, bool]]:
    """Yields after every summary, so that none is lost, and says which is the last. Raises NoSummary."""
    transcript = history.transcript

    async def room_after(end: int) -> int:
        view = history.view(end)
        if size_of(view) > window.tokens * MOST_BYTES_PER_TOKEN:
            return 0
        return window.tokens - await model.count(as_user_turn(view, asked))

    async def leaves_ample_room(end: int) -> bool:
        return await room_after(end) >= 2 * window.summary

    end = transcript.newest_reply + 1
    if chosen.start < end and await room_after(end) < window.summary:
        end -= 1  # the newest reply stays in view anyway, and the summary needs its room
    while history.start < transcript.newest_reply and await room_after(end) < SMALLEST_SUMMARY:
        ends = [reply for reply in transcript.replies if reply > history.start]
        piece_end = await last_passing(ends, leaves_ample_room) or ends[0]
        summary = await summarise(history.view(piece_end), asked, window, model)
        history = handed_over(history, piece_end, summary, chosen.brief, transcript.place(piece_end - 1).mark)
        yield history, False

    summary = await summarise(history.view(end), asked, window, model) if history.start < end else history.summary
    yield handed_over(history, max(chosen.start, history.start), summary, chosen.brief, transcript.newest_mark), True
