"""The ladder's last steps, for when no compaction and no cut of an output makes a request fit."""

from collections.abc import Iterator
from dataclasses import replace

from .cuts import SMALLEST_CUT, shortened
from .fitting import Fitting
from .handover import Brief, handed_over, rewritten, without_a_new_summary
from .history import History
from .model import last_passing
from .summary import MOST_BYTES_PER_TOKEN

_TELL_THE_USER = "Tell the user that you have not seen all of it."


async def shorten_old_bulk(job: Fitting) -> None:
    """Call arguments, reasoning, old outputs and earlier messages: the longest first, to ever fewer bytes."""
    if not await _is_the_older_part_to_blame(job):
        return
    history, newest = job.history, _newest_message(job.history)
    bulk = [at for at in range(history.start, len(history.messages)) if at != newest and _may_be_shortened(job, at)]
    for max_bytes in _halving(job.window.tokens * 2):
        history = _with_shortened(job, bulk, max_bytes, job.recall_hint)
        if await job.size_of(history) <= job.window.limit:
            break
    await job.adopt(history)


async def shorten_the_handover(job: Fitting) -> None:
    if await _is_the_older_part_to_blame(job):
        await _adopt_a_smaller_handover(job, job.history)


async def shorten_the_newest_message(job: Fitting) -> None:
    """It keeps both ends, and as much as leaves the model room to work on it."""
    newest = _newest_message(job.history)
    if not await _may_shorten(job) or newest is None:
        return

    def cut_to(max_bytes: int) -> History:
        return _with_shortened(job, [newest], max_bytes, f"{_TELL_THE_USER} {job.recall_hint}")

    async def leaves_room(max_bytes: int) -> bool:
        return await job.size_of(cut_to(max_bytes)) < job.window.rearm_below

    async def fits(max_bytes: int) -> bool:
        return await job.size_of(cut_to(max_bytes)) <= job.window.limit

    sizes = range(SMALLEST_CUT, job.window.tokens * MOST_BYTES_PER_TOKEN, SMALLEST_CUT)
    await job.adopt(cut_to(await last_passing(sizes, leaves_room) or await last_passing(sizes, fits) or SMALLEST_CUT))


async def hand_over_everything(job: Fitting) -> None:
    """For a newest exchange that is too large by the number of its parts, or by its images."""
    if await _may_shorten(job):
        history, summary = job.history, without_a_new_summary(job.history)
        hidden = handed_over(history, len(history.messages), summary, job.brief, history.transcript.newest_mark)
        await _adopt_a_smaller_handover(job, hidden)


async def _may_shorten(job: Fitting) -> bool:
    """With the read-guard off, an output that does not fit is left to the server."""
    if job.fits or job.state == "off":
        return False
    if job.wishes.guard:
        return True
    history = job.history
    new = range(history.transcript.newest_reply + 1, len(history.messages))
    return not any(history.transcript.kind(at) == "output" for at in new)


async def _is_the_older_part_to_blame(job: Fitting) -> bool:
    """It is not if the newest message would not fit even alone."""
    if not await _may_shorten(job):
        return False
    newest = _newest_message(job.history)
    return newest is None or await job.model.count([job.history.shown(newest)]) <= job.window.limit


def _newest_message(history: History) -> int | None:
    """The user's latest, unless the handover holds it."""
    latest = history.transcript.latest_words()
    return latest if latest is not None and latest >= history.start else None


def _may_be_shortened(job: Fitting, at: int) -> bool:
    """New outputs have been cut already, with a better note."""
    return job.history.transcript.kind(at) != "output" or at < job.history.transcript.newest_reply


def _with_shortened(job: Fitting, indexes: list[int], max_bytes: int, advice: str) -> History:
    history, edited = job.history, {}
    for at in indexes:
        shorter = shortened(history.whole(at), max_bytes, advice)
        if shorter.size < history.shown(at).size and not history.is_edited(at, "drop"):
            edited[at] = shorter
    return history.with_edits("shorten", edited) if edited else history


async def _adopt_a_smaller_handover(job: Fitting, history: History) -> None:
    if not history.handover or not history.handover.text:
        return
    for brief in _ever_smaller(job.brief, job.window.tokens * 2):
        smaller = rewritten(history, brief)
        if (size := await job.size_of(smaller)) <= job.window.limit:
            break
    if size < job.used:
        await job.adopt(smaller, "shorten")


def _ever_smaller(brief: Brief, message_bytes: int) -> Iterator[Brief]:
    """First a message that could not fit in any case, then the lists, then the summary, and last the user's words."""
    yield brief
    brief = replace(brief, longest_message=message_bytes * 2)
    for budget in (brief.budget, brief.budget // 2, brief.budget // 8):
        yield replace(brief, budget=budget)
    for max_bytes in _halving(message_bytes):
        yield replace(brief, budget=max_bytes // 8, longest_message=max_bytes, longest_summary=max_bytes // 2)
    yield replace(brief, budget=0, longest_message=SMALLEST_CUT, longest_summary=0, pins=())


def _halving(size: int) -> Iterator[int]:
    while size > SMALLEST_CUT:
        yield size
        size //= 2
    yield SMALLEST_CUT
