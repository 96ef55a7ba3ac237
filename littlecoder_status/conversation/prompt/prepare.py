"""Takes a turn to the body to send: asks the server for its window, replays, fits and mends."""

import asyncio
from dataclasses import replace

from ...probes.server import Server
from ...store.events import EventKind
from ...store.records import Serving
from ...store.revisions import Superseded
from ...text import excerpt
from ...upstream import Refusal, Unreachable
from ...watchdog.bytes_per_token import CODE_BYTES_PER_TOKEN
from ...watchdog.history.loop_breaking import must_end
from ...watchdog.history.mend import Fault
from ...watchdog.history.refused import for_another_model
from ...watchdog.messages import byte_length
from ...watchdog.model import Reply
from ...watchdog.reply.problems import Prefix
from ...watchdog.reply.remedies import with_the_hint
from ...watchdog.state import trigger_of_the_setting
from ...watchdog.window import Window
from ..journal import Journal
from ..outage import wait_for_the_server
from ..scope import Scope
from ..turn import Attempt, LastExchange, Outgoing, Setback, Turn
from .clock import tell_the_time
from .fit import fit, set_the_state
from .loop_alarm import sound_any_alarm
from .opening import steady_the_opening
from .pins import bring_the_pins, settle_the_pins
from .replay import answer_recalls, replay
from .revise import store_edits
from .windows import keep_a_measured_window, window_of

_ATTACHMENT_LEFT_OUT = (
    "The server cannot take an attachment, so the model gets a note in its place. "
    "For images, it needs a model with vision (llama-server's --mmproj)."
)


async def prepare(scope: Scope, turn: Turn, setbacks: tuple[Setback, ...] = ()) -> Attempt | None:
    """Return the attempt to send, or None after a fault of ours. Raise Refusal if the request cannot be sent."""
    with scope.service.surviving(Refusal):
        while True:
            try:  # it is detached, so that a summary survives the agent's leaving, and its retry finds it
                return await asyncio.shield(scope.service.detach(_prepare(scope, turn, setbacks)))
            except Unreachable as error:
                await wait_for_the_server(scope, error)
    return None


async def _prepare(scope: Scope, turn: Turn, setbacks: tuple[Setback, ...]) -> Attempt:
    lock = scope.service.lock(turn.conversation_id)
    if lock.locked():
        scope.on_wait()
    async with lock:
        attempt = await ask_the_server(scope, turn, setbacks)
        remember(scope, attempt, Reply())  # a user who stops the reply may well want to compact next
        if not turn.occasion.is_metered_only:
            attempt = await replay_and_fit(scope, attempt)
    with scope.service.surviving():
        return replace(attempt, outgoing=_outgoing_of(scope, attempt))
    unmended = attempt.draft.dialect.write(attempt.draft.body, attempt.history.view())
    return replace(attempt, outgoing=Outgoing(unmended))


async def replay_and_fit(scope: Scope, attempt: Attempt) -> Attempt:
    """Return the attempt with its stored edits and any new ones. Call it under the conversation's lock.

    After a fault of ours, a request goes on with the result of the last good step. A command gets the fault.
    """
    with scope.service.surviving(Exception if scope.occasion.has_a_command else Refusal):
        while True:
            try:
                attempt = replay(scope, attempt)
                attempt = await steady_the_opening(scope, attempt)
                attempt = bring_the_pins(scope, attempt)
                if not scope.occasion.is_side:
                    attempt = answer_recalls(scope, attempt)
                    attempt = sound_any_alarm(scope, attempt)
                    attempt = tell_the_time(scope, attempt)
                if attempt.loop and must_end(attempt.loop):
                    return attempt  # the server gets no request
                if attempt.rescue:
                    attempt = store_edits(scope, attempt, with_the_hint(attempt.history, attempt.rescue.hint))
                attempt = await fit(scope, attempt)
                settle_the_pins(scope, attempt)
                return attempt
            except Superseded:
                continue  # a command or another proxy has changed the prompt meanwhile, and that counts
    return attempt


def unedited_attempt(scope: Scope, turn: Turn, server: Server, window: Window) -> Attempt:
    as_it_came = Outgoing(turn.draft.request.body)
    return Attempt(turn, scope.conversation(turn), server, window, turn.draft, turn.unedited, as_it_came)


async def ask_the_server(scope: Scope, turn: Turn, setbacks: tuple[Setback, ...]) -> Attempt:
    """Return an unedited attempt with the server's present window, which may have changed since the last request."""
    prompt = turn.draft.prompt
    server = await scope.service.upstream.probe(turn.draft.request.headers, prompt.model)

    conversation = scope.conversation(turn)
    earlier = conversation.serving
    model = excerpt(prompt.model, 200) if prompt.model else earlier.model
    if setbacks and (overflow := setbacks[-1].overflow) and overflow.window:
        keep_a_measured_window(scope.service, server, overflow.window)
    size, source = window_of(scope.service, server, earlier if earlier.model == model else None)
    if earlier.model not in (None, model):
        scope.store.set_extra_mends(conversation.id, for_another_model(conversation.extra_mends))
    thinking = prompt.thinking and excerpt(prompt.thinking, 40)
    serving = Serving(model, thinking, size, source, max(earlier.highest_limit, prompt.output_limit or 0))
    if serving != earlier:
        scope.store.set_serving(conversation.id, serving)

    compact_at = None if turn.occasion.is_metered_only else scope.settings.compact_at
    window = Window(size, compact_at, scope.store.longest_recent_reply(conversation.id), prompt.opening_size)
    attempt = unedited_attempt(scope, turn, server, window)
    attempt = replace(attempt, conversation=replace(attempt.conversation, serving=serving), setbacks=setbacks)
    return set_the_state(scope, attempt, trigger_of_the_setting(attempt.conversation.watchdog, window))


def remember(scope: Scope, attempt: Attempt, reply: Reply) -> LastExchange | None:
    """Keep the request and its reply for the work between this turn and the next."""
    turn = attempt.turn
    if turn.occasion.is_metered_only or turn.occasion.is_side:
        return None
    last = LastExchange(attempt.conversation, turn.draft, turn.unedited, reply, attempt.server, attempt.window)
    scope.memory.put(last, turn.draft.request.size)
    scope.service.memories.forget_old_histories()
    return last


def _outgoing_of(scope: Scope, attempt: Attempt) -> Outgoing:
    """Return the request mended, and with an output limit that suits the window."""
    draft = attempt.draft
    body = draft.body
    if not scope.occasion.is_metered_only:
        body, faults = draft.finished(attempt.history)
        if not attempt.tried_mends:  # a mend that is only being tried is told of once it has helped
            tell_of_mends(scope.journal, faults)

    prefix = attempt.rescue.prefix if attempt.rescue else Prefix()
    if attempt.rescue:
        body = body | {"stream": True}  # so that it can be stopped, even for an agent that does not stream
        body = draft.dialect.with_chance(body) if attempt.rescue.varies_the_sampling else body
        body = body if prefix.is_empty else draft.dialect.continuing(body, prefix)

    asked = limit = draft.prompt.output_limit
    if asked and attempt.fitted.most_tokens:
        highest = asked if scope.occasion.is_side else attempt.conversation.serving.highest_limit
        used = attempt.fitted.most_tokens + byte_length(prefix.reasoning + prefix.text) // CODE_BYTES_PER_TOKEN
        limit = attempt.window.output_limit(asked, highest, used, must_fit=attempt.limit_must_fit)
        if limit != asked:
            body = draft.dialect.with_output_limit(body, limit)
    reports = attempt.server.traits.reports_progress
    return Outgoing(body, draft.dialect.extras(body, progress=reports, speed=reports), limit, prefix)


def tell_of_mends(journal: Journal, faults: set[Fault]) -> None:
    for fault in sorted(faults - {Fault.REFUSED_TEXT}):  # each text is told of when it is left out
        if fault is Fault.REFUSED_ATTACHMENT:
            journal.warn_once(EventKind.MEND, _ATTACHMENT_LEFT_OUT)
        elif fault is Fault.HALF_A_CHARACTER:
            journal.warn_once(EventKind.MEND, "Replaced half of a character, such as a cut emoji, with \ufffd.")
        else:
            journal.log_once(EventKind.MEND, f"Mended what a strict template refuses: {fault}.")
