"""Planning a compaction, and carrying it out: in pieces, if the history is too large to summarise at once."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from .handover import handover, usual_budget
from .history import History
from .messages import Message, first_bytes, size_of
from .model import Model, Reply, last_passing
from .read_guard import cut
from .summary import as_user_turn, digest_of_calls, flaw, instruction, summary_request, summary_text
from .window import Window

SMALLEST_SUMMARY = 256
# Only narrows searches: text with more bytes to a token gets a shorter tail or smaller pieces.
MOST_BYTES_PER_TOKEN = 8


@dataclass(frozen=True)
class Plan:
    start: int
    """Where the kept tail begins."""
    budget: int
    """For the handover's lists."""
    tokens: int
    """The request afterwards, with a summary of full length."""
    floor: int
    """The same with no summary and the shortest tail."""
    newest: int
    """The newest exchange's part in that."""
    drops_a_turn: bool
    """If not, all it can do is shorten the last handover."""


@dataclass(frozen=True)
class Step:
    history: History
    flaw: str | None
    """Why a digest stands in for the summary."""
    final: bool


async def plan(history: History, window: Window, used: int, model: Model) -> Plan:
    starts = _tail_starts(history)

    for budget in (usual_budget(window), 0):
        floor = await model.count(_compacted(history, starts[0], "", budget).view())
        if floor + window.summary <= window.limit:
            break

    def view_from(start: int) -> list[Message]:
        return _compacted(history, start, "", budget).view()

    bare = await model.count(view_from(starts[0])[:1])
    room = min(window.tail, (used - bare) / 2, window.calm - bare - window.summary)

    async def within_room(start: int) -> bool:
        view = view_from(start)
        small = size_of(view[1:]) <= room * MOST_BYTES_PER_TOKEN
        return small and await model.count(view) - await model.count(view[:1]) <= room

    start = await last_passing(starts, within_room)
    start = starts[0] if start is None else start
    drops_a_turn = any(message.role == "assistant" for message in history.messages[history.start : start])
    return Plan(start, budget, await model.count(view_from(start)) + window.summary, floor, floor - bare, drops_a_turn)


def _tail_starts(history: History) -> list[int]:
    """Where a tail may begin, newest first: it holds every unread result, and each result's call."""
    roles = [*(message.role for message in history.messages), None]
    answered = history.last("assistant")
    newest = answered if "tool" in roles[answered + 1 :] else len(history.messages) - 1
    starts = [
        i
        for i in range(newest, history.start - 1, -1)
        if roles[i] == "assistant" or (roles[i] == "user" and roles[i + 1] != "user")
    ]
    return starts or [history.start]


def _compacted(history: History, start: int, summary: str, budget: int, shown: int | None = None) -> History:
    """It is anchored at the newest message that it draws on. `shown` caps the summary's characters."""
    quoted = summary if shown is None else summary[:shown] + " [shortened to save room]" * bool(shown)
    text = handover(history, start, len(history.messages), quoted, budget)
    return history.compacted(start, text, summary, at=max(history.last("assistant"), history.last("user"), start))


async def compact(history: History, window: Window, chosen: Plan, model: Model) -> AsyncIterator[Step]:
    """Yields after every summary, so that none is lost."""
    answered = history.last("assistant")
    read = answered + 1
    if chosen.start <= answered and await _room_after(history.view(read), window, model) < window.summary:
        read = answered  # the newest turn stays in the tail, and the summary needs its room
    while history.start < answered and await _room_after(history.view(read), window, model) < SMALLEST_SUMMARY:
        end = await _piece_end(history, window, model)
        summary, why = await _summarise(history, end, window, model)
        history = history.compacted(end, handover(history, end, end, summary, chosen.budget), summary, end - 1)
        yield Step(history, why, final=False)

    summary, why = history.summary, None
    if chosen.drops_a_turn and history.start < read:
        summary, why = await _summarise(history, read, window, model)
    start, shown = max(chosen.start, history.start), len(summary)
    result = _compacted(history, start, summary, chosen.budget)
    while shown and chosen.floor <= window.limit < await model.count(result.view()):
        shown = shown * 2 // 3
        result = _compacted(history, start, summary, chosen.budget, shown)
    yield Step(result, why, final=True)


async def _room_after(seen: list[Message], window: Window, model: Model) -> int:
    return window.tokens - await model.count(as_user_turn(seen, instruction(window)))


async def _piece_end(history: History, window: Window, model: Model) -> int:
    """The furthest assistant turn before which all can be summarised in one request; at least the next."""
    ends = [i for i, message in enumerate(history.messages) if i > history.start and message.role == "assistant"]

    async def fits(end: int) -> bool:
        piece = history.view(end)
        small = size_of(piece) <= window.tokens * MOST_BYTES_PER_TOKEN
        return small and await _room_after(piece, window, model) >= 2 * window.summary

    return await last_passing(ends, fits) or ends[0]


async def _summarise(history: History, end: int, window: Window, model: Model) -> tuple[str, str | None]:
    """The summary of the view before `end`; or a digest, and why."""
    reply = Reply(error="the turns to summarise do not fit the window")
    whole = history.view(end)
    for seen in (whole, [_shortened(message, window) for message in whole]):
        request = await summary_request(seen, window, model)
        room = window.tokens - await model.count(request)
        if room >= SMALLEST_SUMMARY:
            reply = await model.summarise(request, min(room, window.summary * 4))  # the rest is for reasoning
            break
    if why := flaw(reply):
        return digest_of_calls(history.summary, history.messages[history.start : end], window), why
    return first_bytes(summary_text(reply), window.summary * MOST_BYTES_PER_TOKEN), None


def _shortened(message: Message, window: Window) -> Message:
    if message.role == "tool" and message.size > window.summary:
        return message.with_text(cut(message.text, window.summary))
    if len(message.text) > window.tokens:  # both ends, as a handover's summary comes late in it
        half = window.tokens // 2
        return message.with_text(f"{message.text[:half]}\n[…]\n{message.text[-half:]}")
    return message
