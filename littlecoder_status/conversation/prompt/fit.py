"""Decides what a request needs, gives it to the ladder, and takes up each change."""

from dataclasses import replace

from ...probes.overflow import Overflow
from ...status import PAUSE_CAUSE, PAUSE_REMEDY
from ...store.events import EventKind
from ...upstream import Refusal
from ...watchdog import state
from ...watchdog.cache.checkpoints import views_after_a_compaction, views_at_the_start
from ...watchdog.history.loop_breaking import has_too_many_rounds_in_view
from ...watchdog.ladder import ladder
from ...watchdog.ladder.compaction import could_only_grow
from ...watchdog.ladder.need import Need
from ...watchdog.ladder.outcome import SummaryBackoff, outcome_of
from ...watchdog.ladder.summary import NoSummary
from ...watchdog.messages import Message
from ...watchdog.window import Window
from ..counting import TokenCounter, last_prompt, most_tokens
from ..occasion import AGENTS_SUMMARY
from ..refusals import NoRoom, NoRoomBesidePins
from ..scope import Scope
from ..server import ServedModel
from ..turn import Attempt, Fitted
from .opening import draft_for_a_compaction, tell_of_the_tools
from .pins import blame_on_the_pins
from .revise import compact, describe_compaction, remove_the_notes, share, shares_of, store_edits

ESTIMATE_MARGIN = 1.1


async def fit(scope: Scope, attempt: Attempt) -> Attempt:
    """Return the attempt with a history that fits, or raise Refusal if nothing can be done."""
    if scope.occasion.compacts == "never":
        return attempt
    before = attempt.history
    attempt = await _count_and_shrink(scope, attempt)
    if attempt.fitted.compaction:
        beginnings = views_after_a_compaction(before, attempt.history)
    elif attempt.number == 1 and attempt.draft.prompt.tools and not attempt.setbacks:
        beginnings = views_at_the_start(attempt.history)
    else:
        return attempt
    read_ahead = await ServedModel(scope, attempt).place_checkpoints(attempt.history.view(), beginnings)
    return replace(attempt, fitted=replace(attempt.fitted, read_ahead=read_ahead))


async def _count_and_shrink(scope: Scope, attempt: Attempt) -> Attempt:
    window = attempt.window
    prompt = attempt.draft.prompt
    last = last_prompt(attempt.conversation.last_turn, prompt, attempt.history)
    at_most = most_tokens(prompt, attempt.history.view(), last)
    attempt = replace(attempt, fitted=Fitted(at_most))
    need = _need_of(scope, attempt, extends_the_last=last is not None)
    if not _must_count(attempt, need):
        if _window_may_still_be_reported(attempt):
            return replace(attempt, fitted=Fitted())  # edits persist, so make none for a guess
        if state.is_quiet(need.state, at_most, window):
            fell = state.Trigger.USAGE_FELL if attempt.conversation.watchdog == "paused" else None
            return set_the_state(scope, attempt, fell, f"under {window.percent(at_most)}")

    model = ServedModel(scope, attempt, last)
    setback = attempt.setback
    is_refused = setback.overflow is not None and await _learn_from(scope, attempt, setback.overflow, model.counter)
    if setback.truncated_after is not None:
        window = window.after_a_truncated_reply(setback.truncated_after, await model.counter.count_the_opening())
        need = replace(need, window=window, state="armed")
    used = await model.count(attempt.history.view())
    if used > window.limit and need.state == "off" and attempt.history.notes:
        return await _count_and_shrink(scope, remove_the_notes(scope, attempt))
    if used > window.limit and need.state != "off" and (no_room := await _lack_of_room(attempt, window, model)):
        # No cut could help. A request that the server may still take goes as it is.
        is_sure = is_refused or attempt.server.truncates_prompts or not model.counter.estimated
        if is_sure and used >= window.tokens and not attempt.conversation.serving.window_is_assumed:
            raise no_room
        return attempt
    return await _shrink_until_it_fits(scope, attempt, need, model)


async def _lack_of_room(attempt: Attempt, window: Window, model: ServedModel) -> Refusal | None:
    """Return the error for the user, if what is never shortened leaves no useful room for a history."""
    opening = await model.counter.count_the_opening()
    if window.is_filled_by(opening):
        return NoRoom(attempt.draft.prompt, opening, attempt.conversation)
    if pins := attempt.history.pins:
        with_the_pins = await model.count([Message("user", "\n".join(pins))])
        if window.is_filled_by(with_the_pins):
            return NoRoomBesidePins(with_the_pins - opening, opening, attempt.conversation)
    return None


def _must_count(attempt: Attempt, need: Need) -> bool:
    with_the_reply = attempt.fitted.most_tokens + (attempt.draft.prompt.output_limit or 0)
    if attempt.limit_must_fit and with_the_reply > attempt.window.tokens:
        return True
    if need.must_hide_repeats:
        return True
    return need.is_manual or attempt.setback.overflow is not None or attempt.setback.truncated_after is not None


def _window_may_still_be_reported(attempt: Attempt) -> bool:
    if not attempt.conversation.serving.window_is_assumed:
        return False
    return attempt.server.api.unanswered or (
        attempt.server.truncates_prompts and not (attempt.retries or attempt.rescues)
    )


def _need_of(scope: Scope, attempt: Attempt, *, extends_the_last: bool) -> Need:
    conversation = attempt.conversation
    is_side = scope.occasion.is_side
    is_ordered = scope.occasion.compacts == "always"
    is_backing_off = attempt.number < (scope.memory.get(SummaryBackoff) or SummaryBackoff()).next_turn
    may_summarise = is_ordered or not (is_side or is_backing_off)

    if extends_the_last:
        already_sent = conversation.last_turn.prompt_length
    else:
        # After a change of branch the last prompt was another's, but what the model has replied to, it has read.
        already_sent = attempt.turn.transcript.newest_reply + 1 if conversation.turns else 0

    return Need(
        attempt.window,
        # What is not stored is made again for each request, so it is made only for one that does not fit.
        state="paused" if is_side and conversation.watchdog == "armed" else conversation.watchdog,
        is_manual=is_ordered or (conversation.pending == "compact" and may_summarise),
        focus=conversation.focus,
        may_fold=scope.settings.compact_with == "auto",
        may_summarise=may_summarise,
        may_cut=not scope.settings.no_read_guard,
        already_sent=already_sent,
        loop=attempt.loop,
        must_hide_repeats=attempt.loop is not None and has_too_many_rounds_in_view(attempt.history, attempt.loop),
    )


async def _shrink_until_it_fits(scope: Scope, attempt: Attempt, need: Need, model: ServedModel) -> Attempt:
    """Take the ladder's changes one by one, and store each before the next is made."""
    used = await model.count(attempt.history.view())
    may_compact = need.must_hide_repeats or need.wants_a_compaction(used) or used > need.window.limit
    draft = await draft_for_a_compaction(scope, attempt) if may_compact else attempt.draft
    compacted_model = model.with_draft(draft)
    earlier_forms = attempt.draft.tool_forms
    # An agent that asks for a summary replaces its history in any case, so it gets one at any size.
    must_free_room = need.is_manual and scope.occasion is not AGENTS_SUMMARY and used <= need.window.limit
    if must_free_room and await could_only_grow(attempt.history, used, need.window, compacted_model):
        return await _decline_to_compact(scope, attempt, need, model)
    try:
        async for change in ladder.fit(attempt.history, need, model, compacted_model):
            if isinstance(change, NoSummary):
                attempt = _after_a_failed_summary(scope, attempt, change)
            elif must_free_room and change.after >= change.before and not attempt.fitted.compaction:
                return await _decline_to_compact(scope, attempt, need, model)
            elif change.method:
                reason = need.reason(change.before)
                attempt = compact(scope, attempt, change, draft, reason, is_estimated=compacted_model.counter.estimated)
            else:
                attempt = store_edits(scope, attempt, change.history)
    finally:  # the first steps of a compaction hold, even if a later one raises
        if attempt.fitted.compaction and scope.occasion.is_side:
            scope.journal.log(EventKind.SIDE_REQUEST, f"Shortened a side request {shares_of(attempt)}.")
        elif attempt.fitted.compaction:
            scope.journal.say(describe_compaction(attempt))  # the log has it from its revision
    await tell_of_the_tools(scope, attempt, attempt.draft, earlier_forms)
    if need.is_manual:
        _end_the_order_to_compact(scope, attempt)
    return await _update_watchdog_state(scope, attempt, need, compacted_model if attempt.fitted.compaction else model)


async def _decline_to_compact(scope: Scope, attempt: Attempt, need: Need, model: ServedModel) -> Attempt:
    """End an `lcs compact` that would free nothing, and say why. A command that waits gets that as a Refusal."""
    usage = share(attempt.window, await model.count(attempt.history.view()), is_estimated=model.counter.estimated)
    reason = f"The context takes {usage} of the window, and a handover would be no shorter than the turns it replaces."
    scope.store.command_done(scope.conversation_id, "compact")
    if scope.occasion.has_a_command:
        raise Refusal(reason)
    scope.journal.notice(EventKind.SKIP, f"Did not compact. {reason}")
    return await _update_watchdog_state(scope, attempt, need, model)


def _after_a_failed_summary(scope: Scope, attempt: Attempt, failure: NoSummary) -> Attempt:
    scope.journal.notice(EventKind.NO_SUMMARY, f"No usable summary ({failure}). It will be asked for again.")
    scope.memory.put((scope.memory.get(SummaryBackoff) or SummaryBackoff()).after_a_failure(attempt.number))
    return replace(attempt, fitted=replace(attempt.fitted, summary_failure=failure))


def _end_the_order_to_compact(scope: Scope, attempt: Attempt) -> None:
    """End a pending `lcs compact`, unless its summary failed and is to be asked for again."""
    has_summarised = attempt.fitted.compaction and attempt.fitted.compaction.method == "summary"
    if has_summarised or not attempt.fitted.summary_failure:
        scope.store.command_done(scope.conversation_id, "compact")
        if not has_summarised:
            scope.journal.notice(EventKind.SKIP, "Did not compact: there are no earlier turns to summarise.")


async def _update_watchdog_state(scope: Scope, attempt: Attempt, need: Need, model: ServedModel) -> Attempt:
    compaction = attempt.fitted.compaction
    method, freed = (compaction.method, compaction.freed) if compaction else (None, 0)
    has_failed = attempt.fitted.summary_failure is not None
    if method == "summary" and not has_failed:
        scope.memory.put(SummaryBackoff())
    outcome = await outcome_of(attempt.history, need, model, method, freed, summary_failed=has_failed)
    trigger = state.trigger_of(attempt.conversation.watchdog, outcome, attempt.window)

    is_estimated = model.counter.estimated
    at_most = round(outcome.used * ESTIMATE_MARGIN) if is_estimated and attempt.limit_must_fit else outcome.used
    attempt = replace(attempt, fitted=replace(attempt.fitted, most_tokens=at_most, is_estimated=is_estimated))
    return set_the_state(scope, attempt, trigger, share(attempt.window, outcome.used, is_estimated=is_estimated))


def set_the_state(scope: Scope, attempt: Attempt, trigger: state.Trigger | None, usage: str = "") -> Attempt:
    """Pass a trigger to the watchdog's state machine. `usage` tells the user how full the window is."""
    if trigger is None:
        return attempt
    before = attempt.conversation.watchdog
    now = state.after(before, trigger)
    scope.store.set_state(scope.conversation_id, now)
    if now == "paused" and not attempt.conversation.visit.side:
        remedy = blame_on_the_pins(attempt) or PAUSE_REMEDY
        text = f"Paused automatic compaction at {usage} of the window: {PAUSE_CAUSE}. {remedy}"
        scope.changes.notice(EventKind.PAUSE, text)
    elif (before, now) == ("paused", "armed"):
        text = f"Rearmed automatic compaction, as the context is now {usage} of the window."
        scope.changes.notice(EventKind.REARM, text)
    return replace(attempt, conversation=replace(attempt.conversation, watchdog=now))


async def _learn_from(scope: Scope, attempt: Attempt, overflow: Overflow, counter: TokenCounter) -> bool:
    """Correct the count by the server's refusal. Return whether that shows this request to be too large."""
    window = attempt.window
    view = attempt.history.view()
    if not overflow.is_certain and not (window.is_nearly_full(await counter.count(view)) and counter.estimated):
        return False
    if overflow.tokens and overflow.tokens < window.tokens:
        attempt.server.learnt.limit_must_fit = True
    text = "The server could not take the request, so lcs makes it fit and sends it again."
    scope.journal.log(EventKind.OVERFLOW, text)
    await counter.correct(view, overflow.tokens or window.tokens + overflow.excess)
    return True
