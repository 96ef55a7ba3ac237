"""Relays the server's response to the agent, up to its end."""

from dataclasses import replace

from ...status import describe_reply
from ...upstream import Refusal
from ...watchdog.bytes_per_token import CODE_BYTES_PER_TOKEN
from ...watchdog.messages import size_of
from ...watchdog.reply.remedies import Remedy
from ...watchdog.reply.room import may_cut_a_call
from ...watchdog.reply.watch import Hold, Watch
from ..agent import ServerResponse
from ..prompt.prepare import ask_the_server
from ..scope import Scope
from ..turn import Attempt, Setback
from .rescue import describe_on_the_line
from .setbacks import is_watched, may_make_room, setback_of


async def listen(scope: Scope, attempt: Attempt, response: ServerResponse) -> tuple[Attempt, Setback | None]:
    """Relay all but the end. Return the attempt with the window that is known by then, and any setback."""
    reader = response.reader
    if response.is_a_stream and _window_comes_with_the_response(attempt):
        attempt = await _with_the_loaded_window(scope, attempt)
        if _is_too_large_after_all(attempt):
            await response.hang_up()
            return attempt, Setback()

    def activity() -> str | None:
        rescuing = describe_on_the_line(attempt.rescue) if attempt.rescue else None
        return " · ".join(filter(None, [rescuing, describe_reply(reader.progress, reader.speed, reader.reply)])) or None

    is_patient = any(rescue.remedy is Remedy.ASK_AGAIN for rescue in attempt.rescues)
    watch = Watch(
        reader.prefix, _what_to_hold(scope, attempt), stops_runaways=is_watched(scope, attempt), is_patient=is_patient
    )
    with scope.journal.showing(activity, at_once=attempt.rescue is not None):
        await response.relay(watch)

    if not reader.reply.error and _window_comes_with_the_response(attempt):
        attempt = await _with_the_loaded_window(scope, attempt)
    with scope.service.surviving(Refusal):
        return attempt, await setback_of(scope, attempt, reader, watch)
    return attempt, None


def _what_to_hold(scope: Scope, attempt: Attempt) -> Hold:
    is_short_of_room = may_make_room(attempt) and may_cut_a_call(attempt.window.tokens, attempt.fitted.most_tokens)
    if not (is_watched(scope, attempt) or is_short_of_room):
        return Hold.NOTHING
    if attempt.draft.prompt.wants_json:
        return Hold.TEXT
    return Hold.ACTIONS if attempt.turn.transcript.acts_in_text else Hold.CALLS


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
