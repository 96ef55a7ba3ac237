"""Takes a turn to the body to send: asks the server for its window, replays, fits and mends."""

import asyncio
from dataclasses import replace

from ..probes.server import Server
from ..store.events import EventKind
from ..store.records import Serving
from ..store.revisions import Superseded
from ..text import excerpt
from ..upstream import Refusal
from ..watchdog.history.mend import Fault
from ..watchdog.history.refused import for_another_model
from ..watchdog.model import Reply
from ..watchdog.state import trigger_of_the_setting
from ..watchdog.window import Window
from .fit import fit, set_the_state
from .loop_alarm import sound_any_alarm
from .opening import steady_the_opening
from .replay import answer_recalls, replay
from .service import LastExchange
from .turn import Attempt, Outgoing, Setback, Turn
from .windows import keep_a_proved_window, window_of

_ATTACHMENT_LEFT_OUT = (
    "The server cannot take an attachment, so the model gets a note in its place. "
    "For images, it needs a model with vision (llama-server's --mmproj)."
)


async def prepare(turn: Turn, setbacks: tuple[Setback, ...] = ()) -> Attempt | None:
    """Raise Refusal if the request cannot be sent. The result is None only after a fault of ours."""
    with turn.service.surviving(Refusal):
        # It is detached, so that a summary survives the agent's leaving, and its retry finds it.
        return await asyncio.shield(turn.service.detach(_prepare(turn, setbacks)))
    return None


async def _prepare(turn: Turn, setbacks: tuple[Setback, ...]) -> Attempt:
    lock = turn.service.lock(turn.conversation_id)
    if lock.locked():
        turn.on_wait()
    async with lock:
        attempt = await ask_the_server(turn, setbacks)
        remember(attempt, Reply())  # a user who stops the reply may well want to compact next
        if turn.occasion.edits_at_all:
            attempt = await replay_and_fit(attempt)
    return replace(attempt, outgoing=_outgoing_of(attempt))


async def replay_and_fit(attempt: Attempt) -> Attempt:
    """Call it under the conversation's lock. After a fault of ours, it gives the result of the last good step."""
    with attempt.turn.service.surviving(Refusal):
        while True:
            try:
                attempt = replay(attempt)
                attempt = await steady_the_opening(attempt)
                attempt = answer_recalls(attempt)
                attempt = sound_any_alarm(attempt)
                return await fit(attempt)
            except Superseded:
                continue  # a command or another proxy has changed the prompt meanwhile, and that counts
    return attempt


def unedited_attempt(turn: Turn, server: Server, window: Window, setbacks: tuple[Setback, ...] = ()) -> Attempt:
    as_it_came = Outgoing(turn.draft.request.body)
    return Attempt(turn, turn.conversation_now(), server, window, turn.draft, turn.unedited, as_it_came, setbacks)


async def ask_the_server(turn: Turn, setbacks: tuple[Setback, ...]) -> Attempt:
    """Its window may have changed since the last request."""
    settings = turn.service.settings
    prompt = turn.draft.prompt
    server = await turn.service.upstream.probe(turn.draft.request.headers, prompt.model)

    earlier = turn.conversation_now().serving
    model = excerpt(prompt.model, 200) if prompt.model else earlier.model
    if setbacks and (overflow := setbacks[-1].overflow) and overflow.window:
        keep_a_proved_window(turn.service, server, overflow.window)
    size, source = window_of(turn.service, server, earlier if earlier.model == model else None)
    if earlier.model not in (None, model) and turn.occasion.stores_edits:
        turn.store.set_extra_mends(turn.conversation_id, for_another_model(turn.conversation_now().extra_mends))
    thinking = prompt.thinking and excerpt(prompt.thinking, 40)
    serving = Serving(model, thinking, size, source, max(earlier.highest_limit, prompt.output_limit or 0))
    if serving != earlier and turn.occasion.stores_edits:
        turn.store.set_serving(turn.conversation_id, serving)

    compact_at = settings.compact_at if turn.occasion.edits_at_all else None
    window = Window(size, compact_at, turn.store.longest_recent_reply(turn.conversation_id), prompt.preamble_size)
    attempt = unedited_attempt(turn, server, window, setbacks)
    attempt = replace(attempt, conversation=replace(attempt.conversation, serving=serving))
    return set_the_state(attempt, trigger_of_the_setting(attempt.conversation.watchdog, window))


def remember(attempt: Attempt, reply: Reply) -> LastExchange | None:
    """Keep the request and its reply for the work between this turn and the next."""
    turn = attempt.turn
    if not (turn.occasion.edits_at_all and turn.occasion.stores_edits):
        return None
    last = LastExchange(attempt.conversation, turn.draft, turn.unedited, reply, attempt.server, attempt.window)
    turn.memory.last_exchange = last
    turn.service.let_go_of_old_histories()
    return last


def _outgoing_of(attempt: Attempt) -> Outgoing:
    """The request is mended, and gets an output limit that suits the window."""
    draft = attempt.draft
    body = draft.body
    if attempt.turn.occasion.edits_at_all:
        body, faults = draft.finished(attempt.history)
        if not attempt.tried_mends:  # a mend that is only being tried is told of once it has helped
            tell_of_mends(attempt.turn, faults)

    limit = _output_limit(attempt)
    if limit and limit != draft.prompt.output_limit:
        body = draft.dialect.with_output_limit(body, limit)
    is_llamacpp = attempt.server.is_llamacpp
    return Outgoing(body, draft.dialect.extras(body, progress=is_llamacpp, speed=is_llamacpp), limit)


def _output_limit(attempt: Attempt) -> int | None:
    asked = attempt.draft.prompt.output_limit
    if not (asked and attempt.fitted.most_tokens):
        return asked
    highest = attempt.conversation.serving.highest_limit if attempt.turn.occasion.stores_edits else asked
    return attempt.window.output_limit(asked, highest, attempt.fitted.most_tokens, must_fit=attempt.limit_must_fit)


def tell_of_mends(turn: Turn, faults: set[Fault]) -> None:
    for fault in sorted(faults - {"a text"}):  # each of those is told of when it is left out
        if fault == "an attachment":
            turn.journal.warn_once(EventKind.MEND, _ATTACHMENT_LEFT_OUT)
        elif fault == "half of a character":
            turn.journal.warn_once(EventKind.MEND, "Replaced half of a character, such as a cut emoji, with \ufffd.")
        else:
            turn.journal.log_once(EventKind.MEND, f"Mended what a strict template refuses: {fault}.")
