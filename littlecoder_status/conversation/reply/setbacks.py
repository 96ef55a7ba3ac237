"""Finds out whether a response is of no use, and what to do better."""

from dataclasses import dataclass, replace

from ...dialects.reader import Reader
from ...dialects.tools import definitions_in
from ...probes.overflow import Overflow, read_overflow
from ...upstream import AWAY_STATUSES
from ...watchdog.bytes_per_token import CODE_BYTES_PER_TOKEN
from ...watchdog.history.refused import ExtraMend, Refused, is_another_refusal, mends_to_try
from ...watchdog.messages import byte_length
from ...watchdog.opening.relax import relaxations_to_try
from ...watchdog.reply.problems import Finding, Prefix, Problem, interrupted, stall_in
from ...watchdog.reply.remedies import Remedy, rescue_for
from ...watchdog.reply.room import OutputLimits, looks_truncated, ran_into_the_window
from ...watchdog.reply.watch import Watch
from ..outage import is_worth_waiting, wait_for_the_server
from ..scope import Scope
from ..server import LastRead
from ..turn import Attempt, Setback
from .continuing import can_continue

MOST_RETRIES = 3


@dataclass(frozen=True)
class LastError:
    """What the server said to the latest request, if it refused that."""

    text: str | None = None


def is_watched(scope: Scope, attempt: Attempt) -> bool:
    """Return whether lcs stops this reply if it runs away, and has it go on if it stalls."""
    return not (scope.settings.no_reply_watch or scope.occasion.is_metered_only or attempt.draft.prompt.wants_several)


def may_make_room(attempt: Attempt) -> bool:
    return attempt.window.compact_at is not None and not attempt.turn.occasion.is_side


async def setback_of(scope: Scope, attempt: Attempt, reader: Reader, watch: Watch) -> Setback | None:
    """Return why the response is of no use, or None if it is to stand."""
    if reader.broke_off or reader.status in AWAY_STATUSES:
        return await _after_an_outage(scope, attempt, reader)
    if error := reader.reply.error:
        return _after_an_error(scope, attempt, reader.status, error) if attempt.retries < MOST_RETRIES else None
    if not (finding := _problem_in(scope, attempt, reader, watch)):
        return None
    rescue = rescue_for(finding, attempt.rescues, can_continue=await can_continue(attempt, finding.sound))
    if rescue is None:
        return None
    if rescue.problem is Problem.OUT_OF_ROOM:
        before = byte_length(reader.prefix.reasoning + reader.prefix.text) // CODE_BYTES_PER_TOKEN
        return Setback(truncated_after=before + (reader.usage.output or 0), rescue=rescue)
    if rescue.problem is Problem.PROMPT_CUT:
        return Setback(Overflow(), rescue=rescue)
    return Setback(Overflow(is_certain=False) if _may_hide_an_overflow(attempt, reader) else None, rescue=rescue)


def _problem_in(scope: Scope, attempt: Attempt, reader: Reader, watch: Watch) -> Finding | None:
    reply = reader.reply
    usage = reader.usage
    prompt = attempt.draft.prompt
    window = attempt.window.tokens
    limits = OutputLimits(
        attempt.outgoing.output_limit, prompt.output_limit, attempt.conversation.serving.highest_limit
    )
    is_out_of_room = ran_into_the_window(usage, window, limits, stopped_short=reply.stopped_short)
    met_its_limit = reply.stopped_short or (limits.sent is not None and (usage.output or 0) >= limits.sent)

    may_be_cut = may_make_room(attempt) and attempt.server.truncates_prompts
    if may_be_cut and looks_truncated(prompt, attempt.history.view(), usage.prompt, window):
        return Finding(Problem.PROMPT_CUT, Prefix())
    if runaway := watch.runaway_in(reply, met_a_limit=is_out_of_room or met_its_limit):
        return runaway
    if is_out_of_room:
        return interrupted(reply, Problem.OUT_OF_ROOM) if may_make_room(attempt) else None
    if _may_hide_an_overflow(attempt, reader) and not scope.occasion.is_metered_only:
        return Finding(Problem.EMPTY, Prefix())
    return (
        stall_in(reply, prompt)
        if is_watched(scope, attempt) and not (met_its_limit or scope.occasion.is_side)
        else None
    )


def _may_hide_an_overflow(attempt: Attempt, reader: Reader) -> bool:
    """Return whether the server wrote not one token, which is how LM Studio overflows."""
    reply = reader.reply
    return not (
        reply.text or reply.reasoning or reply.calls or reader.usage.output or attempt.server.traits.reports_truly
    )


async def _after_an_outage(scope: Scope, attempt: Attempt, reader: Reader) -> Setback | None:
    """Wait for the server, if that is worth it. What it had written of a reply is then continued."""
    reply = reader.reply
    has_written = bool(reply.text or reply.reasoning or reply.calls) and reader.broke_off
    if not is_worth_waiting(scope) or (has_written and not is_watched(scope, attempt)):
        return None
    cause = "it broke off" if reader.broke_off else f"it answered {reader.status}"
    await wait_for_the_server(scope, scope.service.upstream.unreachable(ConnectionError(cause)))
    if not reader.broke_off:
        return Setback(is_an_outage=True)
    finding = interrupted(reply, Problem.LOST_STREAM)
    return Setback(rescue=rescue_for(finding, attempt.rescues, can_continue=await can_continue(attempt, finding.sound)))


def _after_an_error(scope: Scope, attempt: Attempt, status: int, error: str) -> Setback | None:
    overflow = read_overflow(error)
    # A server can come back with a smaller window. Its count then has the prefix, which no compaction can shrink.
    may_be_the_prefix = not attempt.outgoing.prefix.is_empty and attempt.setback.truncated_after is None
    if overflow and not may_be_the_prefix:
        return Setback(overflow, truncated_after=attempt.setback.truncated_after)
    if attempt.rescue and attempt.rescue.remedy is Remedy.CONTINUE:  # the server took the request without the prefix
        if status in (400, 422, 500) and not overflow:  # and not a fault in mid-reply, or a server that is busy
            attempt.server.learnt.refuses_to_continue.add(attempt.draft.dialect.path)
        asking_again = replace(attempt.rescue, remedy=Remedy.ASK_AGAIN)
        return Setback(truncated_after=attempt.setback.truncated_after, rescue=asking_again)
    return None if scope.occasion.is_metered_only else _further_mending(scope, attempt, status, error)


def _further_mending(scope: Scope, attempt: Attempt, status: int, error: str) -> Setback | None:
    """Choose the next mend that gives a request which the server has not refused yet."""
    refused = Refused(status, error, is_repeated=scope.memory.get(LastError) == LastError(error))
    scope.memory.put(LastError(error))
    view = attempt.history.view()
    tried = (attempt.conversation.extra_mends, *attempt.tried_mends)
    schemas = relaxations_to_try(error, definitions_in(attempt.draft.prompt.tools))
    for more in schemas:
        if attempt.conversation.extra_mends | more not in tried:
            return Setback(extra_mends=attempt.conversation.extra_mends | more, error=error)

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
