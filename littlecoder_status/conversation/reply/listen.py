"""Relays the server's response to the agent, up to its end."""

import re
from dataclasses import replace

from ...dialects.base import Reader
from ...status import describe_reply
from ...watchdog.bytes_per_token import CODE_BYTES_PER_TOKEN
from ...watchdog.messages import size_of
from ...watchdog.reply.room import may_cut_a_call
from ..agent import ServerResponse
from ..prompt.prepare import ask_the_server
from ..scope import Scope
from ..turn import Attempt, Setback
from .retry import may_start_again, setback_of

_BEGUN_ACTION = re.compile(r"```|<(?!think>)\w+>")


async def listen(scope: Scope, attempt: Attempt, response: ServerResponse) -> tuple[Attempt, Setback | None]:
    """Relay all but the end. Return the attempt with the window that is known by then, and any setback."""
    reader = response.reader
    if response.is_a_stream and _window_comes_with_the_response(attempt):
        attempt = await _with_the_loaded_window(scope, attempt)
        if _is_too_large_after_all(attempt):
            await response.hang_up()
            return attempt, Setback()

    holds_calls = _holds_calls(attempt)
    with scope.journal.showing(lambda: describe_reply(reader.progress, reader.speed, reader.reply)):
        await response.relay(lambda read: read.reply.stopped_short or (holds_calls and bool(read.reply.calls)))

    if not reader.reply.error and _window_comes_with_the_response(attempt):
        attempt = await _with_the_loaded_window(scope, attempt)
    with scope.service.surviving():
        return attempt, setback_of(scope, attempt, reader)
    return attempt, None


def has_begun_to_act(attempt: Attempt, reader: Reader) -> bool:
    """Return whether a streaming agent has had part of a call, which a second reply could not follow."""
    if reader.reply.calls:
        return not _holds_calls(attempt)
    return not attempt.draft.prompt.tools and _BEGUN_ACTION.search(reader.reply.text) is not None


def _holds_calls(attempt: Attempt) -> bool:
    """Return whether the agent gets a call only when it is whole, since half a call cannot be taken back."""
    return may_start_again(attempt) and may_cut_a_call(attempt.window.tokens, attempt.fitted.most_tokens)


def _window_comes_with_the_response(attempt: Attempt) -> bool:
    """Return whether this is a server that has a window only once a request has loaded the model."""
    return attempt.server.truncates_prompts and not attempt.server.window


async def _with_the_loaded_window(scope: Scope, attempt: Attempt) -> Attempt:
    with scope.service.surviving():
        asked = await ask_the_server(scope, attempt.turn, ())
        conversation = replace(attempt.conversation, serving=asked.conversation.serving)
        return replace(attempt, conversation=conversation, server=asked.server, window=asked.window)
    return attempt


def _is_too_large_after_all(attempt: Attempt) -> bool:
    size = attempt.draft.prompt.opening_size + size_of(attempt.history.view())
    is_too_large = size / CODE_BYTES_PER_TOKEN > attempt.window.limit
    return is_too_large and attempt.server.window is not None and not attempt.turn.occasion.is_metered_only
