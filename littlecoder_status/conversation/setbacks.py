"""Listens to the server's answer, and makes a better attempt if that answer is of no use."""

import re
import time
from dataclasses import replace

from ..dialects.base import Reader
from ..probes.overflow import Overflow, read_overflow
from ..status import describe_answer
from ..store.events import EventKind
from ..text import tokens
from ..watchdog.history.refused import ExtraMend, Refused, is_another_refusal, mends_to_try
from ..watchdog.messages import size_of
from .agent import Answer
from .counting import looks_truncated
from .prepare import ask_the_server, prepare
from .turn import Attempt, Setback

MOST_RETRIES = 3
AMPLE_ROOM = 8192
FEWEST_BYTES_PER_TOKEN = 3
_BEGUN_ACTION = re.compile(r"```|<(?!think>)\w+>")


async def listen(attempt: Attempt, answer: Answer) -> tuple[Attempt, Setback | None]:
    """Relay the answer up to its end. Give the attempt with the window that is known by then, and any setback."""
    turn = attempt.turn
    reader = answer.reader
    if answer.is_a_stream and _window_comes_with_the_answer(attempt):
        attempt = await _with_the_loaded_window(attempt)
        if _is_too_large_after_all(attempt):
            await answer.hang_up()
            return attempt, Setback()

    holds_calls = _holds_calls(attempt)
    with turn.journal.showing(lambda: describe_answer(reader.progress, reader.speed, reader.reply)):
        await answer.relay(lambda read: read.reply.stopped_short or (holds_calls and bool(read.reply.calls)))

    if not reader.reply.error and _window_comes_with_the_answer(attempt):
        attempt = await _with_the_loaded_window(attempt)
    with turn.service.surviving():
        return attempt, _setback_of(attempt, reader)
    return attempt, None


async def try_again(attempt: Attempt, setback: Setback, reader: Reader) -> Attempt | None:
    """Prepare the turn again. The result is None if there is no better request to send."""
    journal = attempt.turn.journal
    seconds = time.monotonic() - reader.sent_at
    better = await prepare(attempt.turn, (*attempt.setbacks, setback))
    if better is None or not (reader.finished or reader.reply.error):  # we hung up, so there is no answer to keep
        return better
    if setback.truncated_after is not None and better.history.view() == attempt.history.view():
        text = f"{setback.wasted}, and no room can be made. Give the server a larger window."
        journal.notice(EventKind.TRUNCATED_REPLY, text)
        return None
    if better.outgoing == attempt.outgoing:
        return None
    if setback.wasted:
        if reader.usage.prompt is not None:
            journal.response("wasted", reader.usage, seconds, better.window)
        journal.notice(EventKind.RETRY, f"{setback.wasted}. Made room, and asked for the reply again.")
    return better


def has_begun_to_act(attempt: Attempt, reader: Reader) -> bool:
    """Tell whether a streaming agent has had part of a call, which a second reply could not follow."""
    if reader.reply.calls:
        return not _holds_calls(attempt)
    return not attempt.draft.prompt.tools and _BEGUN_ACTION.search(reader.reply.text) is not None


def _holds_calls(attempt: Attempt) -> bool:
    """Half a call cannot be taken back. So where the window might cut one, the agent gets it only when it is whole."""
    window = attempt.window.tokens
    used = attempt.fitted.most_tokens
    return _may_start_again(attempt) and used > window / 4 and window - used < max(window / 2, AMPLE_ROOM)


def _may_start_again(attempt: Attempt) -> bool:
    has_wasted_a_reply = any(setback.wasted for setback in attempt.setbacks)
    return attempt.turn.occasion.stores_edits and attempt.window.compact_at is not None and not has_wasted_a_reply


def _window_comes_with_the_answer(attempt: Attempt) -> bool:
    """Some servers have a window only once a request has loaded the model."""
    return attempt.server.truncates_prompts and not attempt.server.window


async def _with_the_loaded_window(attempt: Attempt) -> Attempt:
    with attempt.turn.service.surviving():
        asked = await ask_the_server(attempt.turn, ())
        conversation = replace(attempt.conversation, serving=asked.conversation.serving)
        return replace(attempt, conversation=conversation, server=asked.server, window=asked.window)
    return attempt


def _is_too_large_after_all(attempt: Attempt) -> bool:
    size = attempt.draft.prompt.preamble_size + size_of(attempt.history.view())
    is_too_large = size / FEWEST_BYTES_PER_TOKEN > attempt.window.limit
    return is_too_large and attempt.server.window is not None and attempt.turn.occasion.edits_at_all


def _setback_of(attempt: Attempt, reader: Reader) -> Setback | None:
    reply = reader.reply
    usage = reader.usage
    if attempt.retries >= MOST_RETRIES:
        return None
    if reply.error:
        if overflow := read_overflow(reply.error):
            return Setback(overflow)
        return _further_mending(attempt, reader.status, reply.error) if attempt.turn.occasion.edits_at_all else None

    if not (reply.text or reply.reasoning or reply.calls or usage.output or attempt.server.is_llamacpp):
        return Setback(Overflow(is_certain=False), wasted="The server gave an empty answer")  # as LM Studio overflows
    if not _may_start_again(attempt):
        return None
    view = attempt.history.view()
    if attempt.server.truncates_prompts and looks_truncated(
        attempt.draft.prompt, view, usage.prompt, attempt.window.tokens
    ):
        return Setback(Overflow(), wasted="The server read only part of the prompt")
    if _ran_into_the_window(attempt, reader):
        written = usage.output or 0
        cause = f"The reply ran into the end of the window after {tokens(written)} tokens"
        return Setback(truncated_after=written, wasted=cause)
    return None


def _further_mending(attempt: Attempt, status: int, error: str) -> Setback | None:
    """Choose the next mend that gives a request which the server has not refused yet."""
    memory = attempt.turn.memory
    refused = Refused(status, error, is_repeated=error == memory.last_error)
    memory.last_error = error
    view = attempt.history.view()
    tried = (attempt.conversation.extra_mends, *attempt.tried_mends)
    sent = [replace(attempt.draft, extra_mends=mends).with_view(view) for mends in tried]
    in_use = _mends_that_helped(attempt, error)
    for more in mends_to_try(view, memory.last_read, refused):
        if replace(attempt.draft, extra_mends=in_use | more).with_view(view) not in sent:
            return Setback(extra_mends=in_use | more, error=error)
    return None


def _mends_that_helped(attempt: Attempt, error: str) -> frozenset[ExtraMend]:
    """A history can have several things that the server refuses, so further mends build on these."""
    for setback in reversed(attempt.setbacks):
        if setback.extra_mends and is_another_refusal(error, setback.error):
            return setback.extra_mends
    return attempt.conversation.extra_mends


def _ran_into_the_window(attempt: Attempt, reader: Reader) -> bool:
    """It is false for a reply that ended of itself, or at a limit that the agent chose."""
    context = reader.usage.context or 0
    limit = attempt.outgoing.output_limit
    if limit and (reader.usage.output or 0) >= limit:
        return limit != attempt.draft.prompt.output_limit and limit < attempt.conversation.serving.highest_limit
    if reader.reply.stopped_short:
        return context >= attempt.window.tokens * 0.98
    return abs(context - attempt.window.tokens) <= 1  # llama.cpp's Responses API calls every reply complete
