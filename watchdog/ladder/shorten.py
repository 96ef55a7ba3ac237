"""The last two rungs: they shorten messages when no compaction and no cut makes a request fit."""

from collections.abc import AsyncIterator, Iterator

from ..bytes_per_token import MOST_BYTES_PER_TOKEN
from ..handover.handover import handed_over, rewritten, without_a_new_summary
from ..history.cuts import SHORTEST_TEXT, halving, shortened
from ..history.history import History
from ..model import Model, last_passing
from ..prompts import REPLY_SHORTENED, TELL_THE_USER
from ..window import Window
from .need import Need, Offer


async def shorten_what_is_old(history: History, need: Need, model: Model) -> AsyncIterator[Offer]:
    """Offer arguments, reasoning, old outputs and earlier messages ever shorter, and then the handover too."""
    window = need.window
    newest = _newest_message(history)
    if not _may_shorten(history, need):
        return
    if newest is not None and await model.count([history.shown(newest)]) > window.limit:
        return  # the newest message would not fit even alone
    bulk = [at for at in range(history.start, len(history.messages)) if at != newest and _is_old(history, at)]
    shorter = history
    for max_bytes in halving(window.tokens * 2):
        shorter = _with_shortened(history, bulk, max_bytes, history.missing_recall_hint)
        yield Offer(shorter, window.limit)
    for offer in _ever_smaller_handovers(shorter, window):
        yield offer


async def shorten_the_newest_message(history: History, need: Need, model: Model) -> AsyncIterator[Offer]:
    """Offer the user's latest message without its middle. It keeps as much as leaves the model room to work."""
    window = need.window
    newest = _newest_message(history)
    if not _may_shorten(history, need):
        return
    if newest is not None:

        def shortened_to(max_bytes: int) -> History:
            return _with_shortened(history, [newest], max_bytes, f"{TELL_THE_USER} {history.missing_recall_hint}")

        async def leaves_room(max_bytes: int) -> bool:
            return await model.count(shortened_to(max_bytes).view()) < window.rearm_below

        async def fits(max_bytes: int) -> bool:
            return await model.count(shortened_to(max_bytes).view()) <= window.limit

        sizes = range(SHORTEST_TEXT, window.tokens * MOST_BYTES_PER_TOKEN, SHORTEST_TEXT)
        size = await last_passing(sizes, leaves_room) or await last_passing(sizes, fits) or SHORTEST_TEXT
        yield Offer(shortened_to(size), window.limit)

    # The newest exchange is too large by the number of its parts, or by its images.
    hidden = handed_over(history, len(history.messages), without_a_new_summary(history), window.handover_bytes)
    yield Offer(hidden, window.limit)
    for offer in _ever_smaller_handovers(hidden, window):
        yield offer


def _may_shorten(history: History, need: Need) -> bool:
    """Return False if the watchdog is off, or if there is a new output and the read-guard is off."""
    new = range(history.transcript.newest_reply + 1, len(history.messages))
    return need.state != "off" and (need.may_cut or not any(history.transcript.kind(at) == "output" for at in new))


def _newest_message(history: History) -> int | None:
    """Return the index of the user's latest message, or None if the handover holds it."""
    latest = history.transcript.latest_words()
    return latest if latest is not None and latest >= history.start else None


def _is_old(history: History, at: int) -> bool:
    """Return whether the message is anything but a new output, which the read-guard has cut, with a better note."""
    return history.transcript.kind(at) != "output" or at < history.transcript.newest_reply


def _with_shortened(history: History, indexes: list[int], max_bytes: int, advice: str) -> History:
    edited = {}
    for at in indexes:
        source = history.shown(at) if history.is_edited(at, "drop") else history.whole(at)
        if (shorter := shortened(source, max_bytes, advice)).size < history.shown(at).size:
            edited[at] = shorter
    # A model imitates what it seems to have written, so the note on a reply goes into the message after it.
    after_replies = [at + 1 for at in edited if history.messages[at].role == "assistant"]
    for at in after_replies:
        if at == len(history.messages):
            continue
        following = edited.get(at, history.shown(at))
        if following.role != "assistant" and REPLY_SHORTENED not in following.text:
            edited[at] = following.with_text(f"{REPLY_SHORTENED}\n{following.text}")
    return history.with_edits("shorten", edited) if edited else history


def _ever_smaller_handovers(history: History, window: Window) -> Iterator[Offer]:
    if history.handover and history.handover.text:
        for room in [*halving(window.tokens * 4), 0]:
            yield Offer(rewritten(history, room, is_strict=True), window.limit)
