"""Finds out whether a response is of no use, and makes a better attempt if so."""

from dataclasses import dataclass, replace

from ...dialects.base import Reader
from ...probes.overflow import Overflow, read_overflow
from ...store.events import EventKind
from ...text import tokens
from ...watchdog.history.refused import ExtraMend, Refused, is_another_refusal, mends_to_try
from ...watchdog.reply.room import OutputLimits, looks_truncated, ran_into_the_window
from ..prompt.prepare import prepare
from ..scope import Scope
from ..server import LastRead
from ..turn import Attempt, Setback

MOST_RETRIES = 3


@dataclass(frozen=True)
class LastError:
    """What the server said to the latest request, if it refused that."""

    text: str | None = None


async def try_again(scope: Scope, attempt: Attempt, setback: Setback, reader: Reader) -> Attempt | None:
    """Prepare the turn again. Return None if there is no better request to send."""
    better = await prepare(scope, attempt.turn, (*attempt.setbacks, setback))
    if better is None or not (reader.finished or reader.reply.error):  # we hung up, so there is no reply to keep
        return better
    if setback.truncated_after is not None and better.history.view() == attempt.history.view():
        text = f"{setback.wasted}, and no room can be made. Give the server a larger window."
        scope.journal.notice(EventKind.TRUNCATED_REPLY, text)
        return None
    if better.outgoing == attempt.outgoing:
        return None
    if setback.wasted:
        if reader.usage.prompt is not None:
            scope.add_to_the_totals("wasted", reader, better.window)
        scope.journal.notice(EventKind.RETRY, f"{setback.wasted}. Made room, and asked for the reply again.")
    return better


def may_start_again(attempt: Attempt) -> bool:
    has_wasted_a_reply = any(setback.wasted for setback in attempt.setbacks)
    return not (attempt.turn.occasion.is_side or attempt.window.compact_at is None or has_wasted_a_reply)


def setback_of(scope: Scope, attempt: Attempt, reader: Reader) -> Setback | None:
    """Return why the response is of no use, or None if it is to stand."""
    reply = reader.reply
    usage = reader.usage
    prompt = attempt.draft.prompt
    window = attempt.window.tokens
    if attempt.retries >= MOST_RETRIES:
        return None
    if reply.error:
        if overflow := read_overflow(reply.error):
            return Setback(overflow)
        return None if scope.occasion.is_metered_only else _further_mending(scope, attempt, reader.status, reply.error)

    if not (reply.text or reply.reasoning or reply.calls or usage.output or attempt.server.traits.reports_truly):
        return Setback(Overflow(is_certain=False), wasted="The server gave an empty answer")  # as LM Studio overflows
    if not may_start_again(attempt):
        return None
    if attempt.server.truncates_prompts and looks_truncated(prompt, attempt.history.view(), usage.prompt, window):
        return Setback(Overflow(), wasted="The server read only part of the prompt")
    limits = OutputLimits(
        attempt.outgoing.output_limit, prompt.output_limit, attempt.conversation.serving.highest_limit
    )
    if ran_into_the_window(usage, window, limits, stopped_short=reply.stopped_short):
        written = usage.output or 0
        cause = f"The reply ran into the end of the window after {tokens(written)} tokens"
        return Setback(truncated_after=written, wasted=cause)
    return None


def _further_mending(scope: Scope, attempt: Attempt, status: int, error: str) -> Setback | None:
    """Choose the next mend that gives a request which the server has not refused yet."""
    refused = Refused(status, error, is_repeated=scope.memory.get(LastError) == LastError(error))
    scope.memory.put(LastError(error))
    view = attempt.history.view()
    tried = (attempt.conversation.extra_mends, *attempt.tried_mends)
    sent = [replace(attempt.draft, extra_mends=mends).with_view(view) for mends in tried]
    in_use = _mends_that_helped(attempt, error)
    accepted = scope.memory.get(LastRead)
    for more in mends_to_try(view, accepted.view if accepted else None, refused):
        if replace(attempt.draft, extra_mends=in_use | more).with_view(view) not in sent:
            return Setback(extra_mends=in_use | more, error=error)
    return None


def _mends_that_helped(attempt: Attempt, error: str) -> frozenset[ExtraMend]:
    """Return the mends to build on, since a history can have several things that the server refuses."""
    for setback in reversed(attempt.setbacks):
        if setback.extra_mends and is_another_refusal(error, setback.error):
            return setback.extra_mends
    return attempt.conversation.extra_mends
