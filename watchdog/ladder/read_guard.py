"""The third rung: cuts new outputs that do not fit, the largest first."""

from collections.abc import AsyncIterator, Iterable, Iterator

from ..history.cuts import LINES, cut_output, halving
from ..history.history import History
from ..history.steps import call_of_output
from ..messages import Message, least_size_of, size_of
from ..model import Model
from ..profiles.profile import Profile
from ..prompts import LINES_THAT_FIT, ONE_LONG_LINE, TOO_LARGE, TOO_MANY
from ..transcript.calls import role_of
from ..transcript.outputs import own_text
from ..window import Window
from .compaction import plan
from .need import Need, Offer


async def cut_new_outputs(history: History, need: Need, model: Model) -> AsyncIterator[Offer]:
    """Offer the new outputs cut to 30 lines each, and if that is still too much, to ever fewer bytes."""
    if not need.may_cut:
        return
    used = await model.count(history.view())
    for shorter in _ever_shorter(history, need.window, used, halving(need.window.cut_bytes)):
        yield Offer(shorter, need.window.limit)


async def cut_what_no_compaction_can_save(history: History, need: Need, model: Model) -> AsyncIterator[Offer]:
    """Offer cuts of the new outputs if the request would be too large even after a compaction."""
    window = need.window
    if not need.may_cut or not _new_outputs(history):
        return
    used = await model.count(history.view())
    saving = used - (await plan(history, window, model)).size if need.state != "off" else 0
    can_stay = max(window.limit, window.rearm_below + saving - 1)
    if used <= can_stay:
        return
    for shorter in _ever_shorter(history, window, used, [window.cut_bytes]):
        yield Offer(shorter, can_stay)


def _new_outputs(history: History) -> list[int]:
    """Return the indexes of unread outputs, largest first. A skill or a fetched tool comes after all others."""
    transcript = history.transcript
    new = range(max(transcript.newest_reply + 1, history.start), len(transcript))
    results = [at for at in new if transcript.kind(at) == "output" or any(part.name for part in transcript.parts(at))]
    return sorted(results, key=lambda at: (transcript.is_loaded(at), -history.shown(at).size))


def _ever_shorter(history: History, window: Window, used: int, sizes: Iterable[int]) -> Iterator[History]:
    """Yield the history with one more cut each time. It has `used` tokens before the first."""
    outputs = _new_outputs(history)
    profile = history.transcript.profile
    shown = {at: history.shown(at) for at in outputs}
    cuts = {}
    free_bytes = _bytes_that_fit(history, window, used, size_of(shown.values()))
    hint = history.missing_recall_hint
    for max_bytes in sizes:
        for at in outputs:
            message = history.whole(at)
            call = call_of_output(history.transcript, at)
            is_to_blame = len(outputs) == 1 or message.size > window.tokens * 2
            advice = [_how_to_read_less(message, profile, free_bytes)] if is_to_blame else [TOO_MANY]
            if at == outputs[0]:
                advice.append(hint)
            read = call if call and role_of(call, profile) == "read" else None
            text = cut_output(message.text, max_bytes, profile, read, " ".join(filter(None, advice)))
            if alarm := history.alarm_in(at):
                text = f"{text}\n\n{alarm}"
            if len(text) < len(shown[at].text):
                cuts[at] = message.with_text(text)
                shown[at] = cuts[at]
                yield history.with_edits("cut", cuts)


def _bytes_that_fit(history: History, window: Window, used: int, new_bytes: int) -> float:
    """Estimate the room for one output. A compaction can always free a little, and the work needs room too."""
    tokens_per_byte = used / (window.opening_bytes + least_size_of(history.view()))
    free = window.rearm_below - (used - new_bytes * tokens_per_byte)
    return min(max(free, window.tail), window.tokens / 3) / tokens_per_byte


def _how_to_read_less(output: Message, profile: Profile, free_bytes: float) -> str:
    lines = own_text(output.text, profile).strip().count("\n") + 1
    if lines == 1:
        return ONE_LONG_LINE
    count = int(lines * free_bytes / output.size) // 10 * 10
    return f"{TOO_LARGE} {LINES_THAT_FIT.format(count=count)}" if LINES < count < lines else TOO_LARGE
