"""A request's way: read, identify, replay, fit, mend, forward, record. `proxy/exchange.py` does the forwarding."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ..dialects.base import Reader
from ..dialects.values import MALFORMED
from ..text import excerpt
from ..upstream import Refusal
from ..watchdog.checkpoints import views_at_the_start
from ..watchdog.history import History
from ..watchdog.model import Reply
from ..watchdog.transcript import Transcript
from . import idle
from .branches import take_waiting_pins
from .diagnosis import Diagnosis
from .draft import Draft, Request
from .fit import fit
from .identify import identify
from .journal import Journal
from .occasion import Occasion
from .outgoing import outgoing_of, start_mending
from .record import record_turn, remember
from .replay import replay
from .served_model import ServedModel
from .service import Service
from .serving import ask_the_server
from .steady import steady_the_clocks
from .turn import Outgoing, Setback, Turn


def begin(service: Service, request: Request, on_wait: Callable[[], None]) -> Turn | None:
    """Read and identify. None if the request is to be forwarded as it came."""
    with service.surviving():
        try:
            draft = Draft.of(request)
        except MALFORMED:
            service.say("Forwarded a request as it came, unmetered: its messages are in a shape that lcs cannot read.")
            return None
        if not draft.prompt.messages:
            return None
        transcript = Transcript.of(draft.prompt)
        service.database.catch_up()
        identity = identify(service, draft, transcript)
        journal = Journal(service, identity.conversation, identity.occasion)
        if identity.reason_is_new:
            journal.log("identity", f"Identified a request: {identity.reason}.")
        for pin in identity.pins_left_behind:
            journal.notice("pin", f'The pin "{excerpt(pin, 60)}" stays on the branch that you left.')
        if identity.occasion is Occasion.TURN and service.wrapped and service.wrapped.run_folder:
            take_waiting_pins(service.store, service.wrapped.run_folder, identity.conversation, transcript)
        if request.warning:
            journal.warn_once("limit", request.warning)
        turn = Turn(service, journal, draft, History(transcript), Outgoing(request.body), on_wait)
        turn.number, turn.asks_for_a_summary = service.requests, identity.reason == "side request: summary"
        if turn.occasion is not Occasion.METERED:
            turn.draft = replace(
                draft, mends=identity.conversation.mends, extra_mends=identity.conversation.extra_mends
            )
            steady_the_clocks(turn)
        service.in_flight[identity.conversation.id] += 1
        return turn
    return None


async def prepare(turn: Turn, setback: Setback | None = None) -> None:
    """Replay, fit and mend, and so decide on `turn.outgoing`; or raise Refusal."""
    with turn.service.surviving(Refusal):
        # Detached, so that a summary survives the agent's leaving, and its retry finds it.
        await asyncio.shield(turn.service.detach(_replay_and_fit(turn, setback or Setback())))
    with turn.service.surviving():
        turn.outgoing = outgoing_of(turn)
    turn.sent_at = time.monotonic()


async def _replay_and_fit(turn: Turn, setback: Setback) -> None:
    lock = turn.service.lock(turn.journal.conversation.id)
    if lock.locked():
        turn.on_wait()
    async with lock:
        await ask_the_server(turn, setback.overflow)
        if turn.occasion is not Occasion.METERED:
            if setback.needs_mending:
                start_mending(turn)
            if setback.extra_mends:
                turn.draft = replace(turn.draft, extra_mends=setback.extra_mends)
            replay(turn)
            await fit(turn, setback)
            if turn.journal.turn == 1 and turn.draft.prompt.tools and not (turn.retries or setback.extra_mends):
                await ServedModel(turn).place_checkpoints(views_at_the_start(turn.history))


async def try_again(turn: Turn, setback: Setback, reader: Reader) -> bool:
    """The one way back, after an answer that was of no use. Says whether there is a better request to send."""
    sent, view, seconds = turn.outgoing, turn.history.view(), time.monotonic() - turn.sent_at
    turn.retries += not setback.extra_mends  # those run out by themselves
    await prepare(turn, setback)
    if setback.cut_reply is not None and turn.history.view() == view:
        turn.journal.notice("cut reply", f"{setback.wasted}, and no room can be made. Give the server a larger window.")
        return False
    if setback.wasted and turn.outgoing != sent:
        turn.has_wasted_a_reply = True
        if reader.usage.prompt is not None:
            turn.recorded = reader
            turn.journal.response("wasted", reader.usage, seconds)
        turn.journal.notice("retry", f"{setback.wasted}. Made room, and asked for the reply again.")
    return turn.outgoing != sent


def record(turn: Turn, reader: Reader) -> None:
    """Take a response into the totals: once, whether it came whole or broke off."""
    was_answered = reader.usage.prompt is not None or (reader.finished and not reader.reply.error)
    if was_answered and turn.recorded is not reader:
        turn.recorded = reader
        with turn.service.surviving():
            record_turn(turn, reader)


def end(turn: Turn) -> None:
    turn.service.in_flight -= Counter([turn.journal.conversation.id])
    if not turn.exchange:
        remember(turn, Reply())  # a user who stops a reply may well want to compact next
    turn.service.detach(reflect(turn))


async def reflect(turn: Turn) -> None:
    """What can wait until the agent has its answer."""
    if turn.recorded and turn.server and turn.before and turn.occasion is not Occasion.SIDE:
        with turn.service.surviving():
            if turn.exchange and turn.service.requests == turn.number:
                idle.schedule(turn.service, turn.exchange)
            await Diagnosis(turn.service, turn.draft, turn.server, turn.before).run(
                turn.history, turn.recorded.usage, turn.read_ahead
            )
