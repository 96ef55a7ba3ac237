"""The ladder: the steps that make a request smaller, in order. Each is taken only while it is needed."""

from .compaction import Plan, summarise_in_pieces
from .drop import drop_if_there_is_no_summary, drop_old_outputs
from .fitting import Fitting
from .handover import handed_over, without_a_new_summary
from .read_guard import cut_new_outputs, cut_what_no_compaction_can_save
from .shorten import hand_over_everything, shorten_old_bulk, shorten_the_handover, shorten_the_newest_message
from .state import Outcome
from .summary import NoSummary, instruction


async def summarise(job: Fitting) -> None:
    if not (job.is_due or job.wishes.manual) or job.methods:
        return
    plan, before = await job.plan(), job.used
    if not _is_worth_a_summary(job, plan):
        if job.used >= job.window.threshold:
            job.gain = before - plan.size + plan.newest
        return
    if not job.wishes.may_summarise:
        return
    asked = instruction(job.window, job.wishes.focus)
    try:
        async for history, is_last in summarise_in_pieces(job.history, plan, asked, job.window, job.model):
            if is_last:
                await job.adopt(history, "summary")
            else:
                job.journal.keep(job.history, history, counts_as_compaction=False)
                job.history = history
        job.gain = before - job.used
    except NoSummary as why:
        job.summary_failed = True
        job.journal.summary_failed(str(why))
        job.used = await job.size_of(job.history)


def _is_worth_a_summary(job: Fitting, plan: Plan) -> bool:
    window = job.window
    if not plan.hides_a_reply:
        return False
    if job.wishes.manual:
        return True
    if not job.fits:
        return plan.smallest <= window.limit or job.used - plan.smallest >= window.five_points
    if job.used < window.threshold and plan.size > window.compact_from:
        return False  # it would be for the sake of a long reply, and still not leave that enough room
    return job.used - plan.size >= window.five_points


async def hand_over_without_a_summary(job: Fitting) -> None:
    """The digest: for when no summary can be had, and the request does not fit without one."""
    if job.fits or job.state == "off" or "summary" in job.methods:
        return
    plan = await job.plan()
    if _is_worth_a_summary(job, plan):
        summary = without_a_new_summary(job.history)
        anchor = job.history.transcript.newest_mark
        await job.adopt(handed_over(job.history, plan.start, summary, plan.brief, anchor), "digest")


LADDER = (
    cut_what_no_compaction_can_save,
    drop_old_outputs,
    summarise,
    drop_if_there_is_no_summary,
    hand_over_without_a_summary,
    cut_new_outputs,
    shorten_old_bulk,
    shorten_the_handover,
    shorten_the_newest_message,
    hand_over_everything,
)


async def fit(job: Fitting) -> Outcome:
    for step in LADDER:
        await step(job)
    return Outcome(job.used, job.gain, job.wishes.manual)
