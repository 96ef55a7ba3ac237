"""Tells from the server's answer whether the request was good enough, and what of a stream has to wait for that."""

import re

from ..dialects.base import Reader
from ..probes.overflow import Overflow, read_overflow
from ..text import tokens
from ..watchdog.mend import next_to_try
from ..watchdog.messages import size_of
from .counting import looks_cut
from .occasion import Occasion
from .refusals import explain
from .serving import ask_the_server
from .turn import Setback, Turn

MOST_RETRIES = 3
AMPLE_ROOM = 8192
FEWEST_BYTES_PER_TOKEN = 3
_REJECTIONS = (400, 422, 500)
_ABOUT_THE_PROMPT = re.compile("jinja|template|role|image|content", re.IGNORECASE)
_BEGUN_ACTION = re.compile(r"```|<(?!think>)\w+>")


def must_wait(turn: Turn, reader: Reader) -> bool:
    """Whether the stream's latest event has to wait until `setback_of` has been asked."""
    reply = reader.reply
    if reader.finished or reply.error is not None or reply.stopped_short:
        return True
    return bool(reply.calls) and _holds_calls(turn)


def _holds_calls(turn: Turn) -> bool:
    """Half a call cannot be taken back. So where the window might cut one, the agent gets it only when whole."""
    window, used = turn.journal.window.tokens, turn.most_tokens
    return _may_start_again(turn) and used > window / 4 and window - used < max(window / 2, AMPLE_ROOM)


def _may_start_again(turn: Turn) -> bool:
    return turn.occasion is Occasion.TURN and turn.journal.window.compact_at is not None and not turn.has_wasted_a_reply


def has_begun_to_act(turn: Turn, reader: Reader) -> bool:
    """Whether a streaming agent has had part of a call, which a second reply could not follow."""
    if reader.reply.calls:
        return not _holds_calls(turn)
    return not turn.draft.prompt.tools and _BEGUN_ACTION.search(reader.reply.text) is not None


async def setback_at_the_start(turn: Turn) -> Setback | None:
    """Asked at an answer's first event. Some servers have a window only once a request has loaded the model."""
    if not turn.server or not turn.server.cuts_prompts or turn.server.window:
        return None
    await ask_the_server(turn)
    size = turn.draft.prompt.preamble_size + size_of(turn.history.view())
    is_too_large = bool(turn.server.window) and size / FEWEST_BYTES_PER_TOKEN > turn.journal.window.limit
    return Setback() if is_too_large and turn.occasion is not Occasion.METERED else None


async def setback_of(turn: Turn, reader: Reader) -> Setback | None:
    """Asked when an answer has ended."""
    reply, usage, server = reader.reply, reader.usage, turn.server
    if turn.retries >= MOST_RETRIES or not server:
        return None
    if reply.error:
        if overflow := read_overflow(reply.error):
            return Setback(overflow)
        is_rejected = reader.status in _REJECTIONS and turn.occasion is not Occasion.METERED
        return _further_mending(turn, reader.status, reply.error) if is_rejected else None

    await setback_at_the_start(turn)  # for the window that it finds
    if not (reply.text or reply.reasoning or reply.calls or usage.output or server.is_llamacpp):
        return Setback(Overflow(is_certain=False), wasted="The server gave an empty answer")  # as LM Studio overflows
    if not _may_start_again(turn):
        return None
    if server.cuts_prompts and looks_cut(
        turn.draft.prompt, turn.history.view(), usage.prompt, turn.journal.window.tokens
    ):
        return Setback(Overflow(), wasted="The server read only part of the prompt")
    if _ran_into_the_window(turn, reader):
        written = usage.output or 0
        return Setback(
            cut_reply=written, wasted=f"The reply ran into the end of the window after {tokens(written)} tokens"
        )
    return None


def _further_mending(turn: Turn, status: int, error: str) -> Setback | None:
    if not turn.draft.mends:
        return Setback(needs_mending=True)
    if status == 500 and not _ABOUT_THE_PROMPT.search(error):
        return None  # it may pass by itself, and the mend would get the credit
    turn.refused_mends.append(turn.draft.extra_mends)
    extra = next_to_try(turn.history.view(), turn.refused_mends)
    return Setback(extra_mends=extra) if extra else None


def _ran_into_the_window(turn: Turn, reader: Reader) -> bool:
    """As opposed to ending of itself, or at a limit that the agent chose."""
    window, written, context = turn.journal.window.tokens, reader.usage.output or 0, reader.usage.context or 0
    asked, sent = turn.draft.prompt.output_limit, turn.outgoing.output_limit
    if sent and written >= sent:
        return sent != asked and sent < turn.journal.conversation.serving.highest_limit
    if reader.reply.stopped_short:
        return context >= window * 0.98
    return abs(context - window) <= 1  # llama.cpp's Responses API calls every reply complete


def record_any_refusal(turn: Turn, reader: Reader) -> None:
    if error := reader.reply.error:
        journal = turn.journal
        journal.refusal(*explain(reader.status, error, read_overflow(error), turn.draft.prompt, journal.conversation))
