"""Decides what a request needs, gives it to the ladder, and takes up each change."""

from dataclasses import replace

from ..line import ASSUMED
from ..probes.overflow import Overflow
from ..status import PAUSE_CAUSE, PAUSE_REMEDY
from ..store.events import EventKind
from ..watchdog import state
from ..watchdog.cache.checkpoints import views_after_a_compaction, views_at_the_start
from ..watchdog.ladder import ladder
from ..watchdog.ladder.compaction import plan
from ..watchdog.ladder.need import Need
from ..watchdog.ladder.summary import NoSummary
from .counting import TokenCounter, last_prompt, most_tokens
from .opening import draft_for_a_compaction, tell_of_the_tools
from .refusals import NoRoom
from .revise import (
    compact,
    describe_compaction,
    remove_the_notes,
    share,
    store_edits,
)
from .served_model import ServedModel
from .turn import Attempt, Fitted

ESTIMATE_MARGIN = 1.1
LONGEST_WAIT_FOR_A_SUMMARY = 8
"""After a failed summary, lcs waits for at most this many turns before it asks again."""
NEARLY_FULL = 0.6
"""From this share of the window on, an estimate may hide an overflow."""


async def fit(attempt: Attempt) -> Attempt:
    """Give the attempt with a history that fits, or raise Refusal if nothing can be done."""
    if attempt.turn.occasion.compacts == "never":
        return attempt
    before = attempt.history
    attempt = await _fit(attempt)
    if attempt.fitted.compaction:
        beginnings = views_after_a_compaction(before, attempt.history)
    elif attempt.number == 1 and attempt.draft.prompt.tools and not attempt.setbacks:
        beginnings = views_at_the_start(attempt.history)
    else:
        return attempt
    read_ahead = await ServedModel(attempt).place_checkpoints(attempt.history.view(), beginnings)
    return replace(attempt, fitted=replace(attempt.fitted, read_ahead=read_ahead))


async def _fit(attempt: Attempt) -> Attempt:
    window = attempt.window
    prompt = attempt.draft.prompt
    last = last_prompt(attempt.conversation.last_turn, prompt, attempt.history)
    at_most = most_tokens(prompt, attempt.history.view(), last)
    attempt = replace(attempt, fitted=Fitted(at_most))
    need = _need_of(attempt, extends_the_last=last is not None)
    if not _must_count(attempt, need):
        if _window_may_still_be_reported(attempt):
            return replace(attempt, fitted=Fitted())
        if state.is_quiet(need.state, at_most, window):
            fell = state.Trigger.USAGE_FELL if attempt.conversation.watchdog == "paused" else None
            return set_the_state(attempt, fell, f"under {window.percent(at_most)}")

    model = ServedModel(attempt, last)
    setback = attempt.setback
    is_refused = setback.overflow is not None and await _learn_from(attempt, setback.overflow, model.counter)
    if setback.truncated_after is not None:
        window = window.after_a_truncated_reply(setback.truncated_after, await model.counter.preamble())
        need = replace(need, window=window, state="armed")
    used = await model.count(attempt.history.view())
    if used > window.limit and need.state == "off" and attempt.history.notes:
        return await _fit(remove_the_notes(attempt))
    if used > window.limit and need.state != "off" and await model.counter.preamble() + window.least > window.limit:
        # No cut could help. A request that the server may still take goes as it is.
        is_sure = is_refused or attempt.server.truncates_prompts or not model.counter.estimated
        if is_sure and used >= window.tokens and attempt.conversation.serving.n_ctx_source != ASSUMED:
            raise NoRoom(prompt, await model.counter.preamble(), attempt.conversation)
        return attempt
    return await _climb(attempt, need, model)


def _must_count(attempt: Attempt, need: Need) -> bool:
    with_the_reply = attempt.fitted.most_tokens + (attempt.draft.prompt.output_limit or 0)
    if attempt.limit_must_fit and with_the_reply > attempt.window.tokens:
        return True
    return need.is_manual or attempt.setback.overflow is not None or attempt.setback.truncated_after is not None


def _window_may_still_be_reported(attempt: Attempt) -> bool:
    """It is true if the window is a default and the server may yet report it. Edits persist, so do not compact yet."""
    if attempt.conversation.serving.n_ctx_source != ASSUMED:
        return False
    return attempt.server.api.unanswered or (attempt.server.truncates_prompts and not attempt.retries)


def _need_of(attempt: Attempt, *, extends_the_last: bool) -> Need:
    conversation = attempt.conversation
    occasion = attempt.turn.occasion
    settings = attempt.turn.service.settings
    is_ordered = occasion.compacts == "always"
    is_backing_off = attempt.number < attempt.turn.memory.next_summary_turn
    may_summarise = is_ordered or (occasion.may_summarise and not is_backing_off)

    if extends_the_last:
        already_sent = conversation.last_turn.prompt_length
    else:
        # After a change of branch the last prompt was another's, but what the model has answered here, it has read.
        already_sent = attempt.turn.transcript.newest_reply + 1 if conversation.turns else 0

    # What is not stored is made again for each request, so it is made only for one that does not fit.
    is_held_back = conversation.watchdog == "armed" and not occasion.stores_edits
    return Need(
        attempt.window,
        state="paused" if is_held_back else conversation.watchdog,
        is_manual=is_ordered or (conversation.pending == "compact" and may_summarise),
        focus=conversation.focus,
        may_fold=settings.compact_with == "auto",
        may_summarise=may_summarise,
        may_cut=not settings.no_read_guard,
        already_sent=already_sent,
    )


async def _climb(attempt: Attempt, need: Need, model: ServedModel) -> Attempt:
    """Take the request down the ladder, and store each change before the next is made."""
    used = await model.count(attempt.history.view())
    may_compact = need.wants_a_compaction(used) or used > need.window.limit
    draft = await draft_for_a_compaction(attempt) if may_compact else attempt.draft
    compacted_model = model.with_draft(draft)
    earlier_forms = attempt.draft.tool_forms
    try:
        async for change in ladder.fit(attempt.history, need, model, compacted_model):
            if isinstance(change, NoSummary):
                attempt = _after_a_failed_summary(attempt, change)
            elif change.method:
                reason = need.reason(change.before)
                attempt = compact(attempt, change, draft, reason, is_estimated=compacted_model.counter.estimated)
            else:
                attempt = store_edits(attempt, change.history)
    finally:
        _tell_of_any_compaction(attempt)  # its first pieces hold, even if a later one raises
    if attempt.turn.occasion.stores_edits:
        await tell_of_the_tools(attempt, attempt.draft, earlier_forms)
    return await _settle(attempt, need, compacted_model if attempt.fitted.compaction else model)


def _after_a_failed_summary(attempt: Attempt, failure: NoSummary) -> Attempt:
    """The first time it is asked for again at once. A model that keeps failing is asked ever less often."""
    memory = attempt.turn.memory
    attempt.turn.journal.notice(EventKind.NO_SUMMARY, f"No usable summary ({failure}). It will be asked for again.")
    memory.next_summary_turn = attempt.number + min(2**memory.failed_summaries, LONGEST_WAIT_FOR_A_SUMMARY)
    memory.failed_summaries += 1
    return replace(attempt, fitted=replace(attempt.fitted, summary_failure=failure))


def _tell_of_any_compaction(attempt: Attempt) -> None:
    if not attempt.fitted.compaction:
        return
    if attempt.turn.occasion.stores_edits:
        attempt.turn.journal.say(describe_compaction(attempt))  # the log has it from its revision
    else:
        attempt.turn.journal.log(EventKind.SIDE_REQUEST, describe_compaction(attempt))


async def _settle(attempt: Attempt, need: Need, model: ServedModel) -> Attempt:
    """Draw the consequences of what the ladder has done: for a pending command, and for the watchdog's state."""
    turn = attempt.turn
    compaction = attempt.fitted.compaction
    has_failed = attempt.fitted.summary_failure is not None
    has_summarised = compaction is not None and compaction.method == "summary"
    if has_summarised and not has_failed:
        turn.memory.failed_summaries = 0
    if need.is_manual and (has_summarised or not has_failed):
        turn.store.command_done(turn.conversation_id, "compact")
        if not has_summarised:
            turn.journal.notice(EventKind.SKIP, "Did not compact: there are no earlier turns to summarise.")

    used = await model.count(attempt.history.view())
    gain = None
    if compaction and compaction.method in ("reasoning", "fold", "drop", "summary"):
        gain = (compaction.before or 0) - (compaction.after or 0)
    elif not has_failed and used >= need.window.threshold and need.wants_a_compaction(used):
        gain = (await plan(attempt.history, need.window, model)).gain_by_the_next_turn
    trigger = state.trigger_of(attempt.conversation.watchdog, state.Outcome(used, gain, need.is_manual), attempt.window)

    is_estimated = model.counter.estimated
    at_most = round(used * ESTIMATE_MARGIN) if is_estimated and attempt.limit_must_fit else used
    attempt = replace(attempt, fitted=replace(attempt.fitted, most_tokens=at_most, is_estimated=is_estimated))
    return set_the_state(attempt, trigger, share(attempt.window, used, is_estimated=is_estimated))


def set_the_state(attempt: Attempt, trigger: state.Trigger | None, usage: str = "") -> Attempt:
    """Pass a trigger to the watchdog's state machine. `usage` tells the user how full the window is."""
    turn = attempt.turn
    if trigger is None or not turn.occasion.stores_edits:
        return attempt
    before = attempt.conversation.watchdog
    now = state.after(before, trigger)
    turn.store.set_state(turn.conversation_id, now)
    if now == "paused" and not attempt.conversation.visit.side:
        text = f"Paused automatic compaction at {usage} of the window: {PAUSE_CAUSE}. {PAUSE_REMEDY}"
        turn.journal.notice(EventKind.PAUSE, text)
    elif (before, now) == ("paused", "armed"):
        turn.journal.notice(
            EventKind.REARM, f"Rearmed automatic compaction, as the context is now {usage} of the window."
        )
    return replace(attempt, conversation=replace(attempt.conversation, watchdog=now))


async def _learn_from(attempt: Attempt, overflow: Overflow, counter: TokenCounter) -> bool:
    """Correct the count by the server's refusal. Say whether that shows this request to be too large."""
    window = attempt.window.tokens
    view = attempt.history.view()
    if not overflow.is_certain:
        is_nearly_full = await counter.count(view) >= window * NEARLY_FULL
        if not (is_nearly_full and counter.estimated):
            return False
    if overflow.tokens and overflow.tokens < window:
        attempt.server.learnt.limit_must_fit = True
    text = "The server could not take the request, so lcs makes it fit and sends it again."
    attempt.turn.journal.log(EventKind.OVERFLOW, text)
    await counter.correct(view, overflow.tokens or window + overflow.excess)
    return True
