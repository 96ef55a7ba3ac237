"""The ladder's first step: old outputs go, and each leaves a line. It needs no model, and keeps every reply."""

from .calls import label
from .fitting import Fitting
from .handover import Brief, has_pins, pinned, rewritten
from .history import History
from .outputs import readable
from .parts import split_off_reminders
from .prompts import DROPPED, DROPPED_BUT_RECALLABLE, PINNED
from .steps import step_at

BYTES_PER_TOKEN = 3


async def drop_old_outputs(job: Fitting) -> None:
    """Only if that is enough, since a summary afterwards would have neither the cache nor the outputs to go by."""
    if job.wishes.drop_first and job.is_due and not job.wishes.manual:
        await _drop_to_get_under(job, job.window.enough_after_a_drop)


async def drop_if_there_is_no_summary(job: Fitting) -> None:
    if job.wishes.drop_first and job.is_due and not job.fits and not job.methods:
        await _drop_to_get_under(job, job.window.limit)


async def _drop_to_get_under(job: Fitting, target: float) -> None:
    """All at once but the most recent: the server reads again from the first that goes, however many do."""
    for spared in (job.window.tail * BYTES_PER_TOKEN, 0):
        history = _without_old_outputs(job.history, spared, job.brief)
        if history is not job.history and await job.size_of(history := _with_pins(history, job.brief)) <= target:
            before = job.used
            await job.adopt(history, "drop")
            job.gain = before - job.used
            return


def _without_old_outputs(history: History, spared: int, brief: Brief) -> History:
    """The newest `spared` bytes stay as they are, and so does all that the model has not read yet."""
    transcript = history.transcript
    stubs = {}
    for at in reversed(range(history.start, len(transcript))):
        shown = history.shown(at)
        spared -= shown.size
        is_old = spared < 0 and at < transcript.newest_reply
        if is_old and transcript.kind(at) == "output" and not history.is_edited(at, "drop"):
            stub = _stub(history, at, brief)
            if shown.media or len(stub) * 2 < len(shown.text):
                stubs[at] = shown.with_text(stub)
    return history.with_edits("drop", stubs) if stubs else history


def _stub(history: History, at: int, brief: Brief) -> str:
    """What the output was. Whatever the agent or the user added after it stays."""
    message, step = history.whole(at), step_at(history, at)
    output, wrappers = split_off_reminders(message.text, history.transcript.profile)
    line_count = readable(output).strip().count("\n") + 1
    what = f"{line_count} lines" if line_count > 1 else f"{len(output)} characters"
    if message.media:
        what = "an attachment"
    if step:
        what = f"{what} from {label(step.call, step.profile, 60)}: {step.ending()}".removesuffix(": ")
    stub = (DROPPED_BUT_RECALLABLE if brief.can_recall else DROPPED).format(what=what)
    return f"{stub}\n{wrappers}" if wrappers else stub


def _with_pins(history: History, brief: Brief) -> History:
    """They are in the handover, or else after the first dropped output. That changes only if they have."""
    if history.summary:
        return history if has_pins(history, brief) else rewritten(history, brief)
    first = min(at for at in history.edits if at >= history.start and history.is_edited(at, "drop"))
    shown = history.shown(first)
    text = "\n\n".join([shown.text.partition(f"\n\n{PINNED}")[0], *pinned(brief)])
    return history if text == shown.text else history.with_edit("drop", first, shown.with_text(text))
