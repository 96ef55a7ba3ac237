"""Cuts new outputs that do not fit, the largest first."""

from collections.abc import Iterator

from .calls import role_of
from .cuts import SMALLEST_CUT, cut_output
from .fitting import Fitting
from .history import History
from .steps import call_behind

_TOO_LARGE = "Do not request it whole again. Search it, or read a line range."
_TOO_MANY = "The results of this turn did not fit together. Request fewer at a time, or read a line range."


async def cut_what_no_compaction_can_save(job: Fitting) -> None:
    """This comes first, so that no summary is written for the sake of an output that is cut in the end."""
    if job.fits or not job.wishes.guard or not _new_outputs(job.history):
        return
    saving = job.used - (await job.plan()).size if job.is_due else 0

    def can_stay(used: int) -> bool:
        return used <= job.window.limit or used - saving < job.window.rearm_below

    if can_stay(job.used):
        return
    history = job.history
    for history in _ever_shorter(job, [_usual_size(job)]):
        if can_stay(await job.size_of(history)):
            break
    await job.adopt(history)


async def cut_new_outputs(job: Fitting) -> None:
    """To 30 lines each, and if that is still too much, to ever fewer bytes."""
    if job.fits or not job.wishes.guard:
        return
    sizes = [_usual_size(job)]
    while sizes[-1] // 2 >= SMALLEST_CUT:
        sizes.append(sizes[-1] // 2)
    history = job.history
    for history in _ever_shorter(job, sizes):
        if await job.size_of(history) <= job.window.limit:
            break
    await job.adopt(history)


def _usual_size(job: Fitting) -> int:
    return max(4096, job.window.tokens // 4)


def _new_outputs(history: History) -> list[int]:
    """Largest first. A skill's text is no output, but it comes as a result, and can be as large."""
    transcript = history.transcript
    new = range(max(transcript.newest_reply + 1, history.start), len(transcript))
    results = [at for at in new if any(part.kind == "output" or part.name for part in transcript.parts(at))]
    return sorted(results, key=lambda at: -history.shown(at).size)


def _ever_shorter(job: Fitting, sizes: list[int]) -> Iterator[History]:
    """The history with one more cut each time."""
    history = job.history
    outputs = _new_outputs(history)
    cuts = {}
    for max_bytes in sizes:
        for at in outputs:
            message = job.history.whole(at)
            is_to_blame = len(outputs) == 1 or message.size > job.window.tokens * 2
            advice = f"{_TOO_LARGE if is_to_blame else _TOO_MANY} {job.recall_hint}".strip()
            call, profile = call_behind(history.transcript, at), history.transcript.profile
            read = call if call and role_of(call, profile) == "read" else None
            text = cut_output(message.text, max_bytes, profile, read, advice)
            if len(text) < len(history.shown(at).text):
                cuts[at] = message.with_text(text)
                history = job.history.with_edits("cut", cuts)
                yield history
