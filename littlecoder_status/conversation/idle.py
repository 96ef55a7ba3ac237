"""Idle work: while the user reads and types, do what their next message would have to wait for."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

from ..addresses import is_on_own_network
from ..dialects.base import Reader
from ..dialects.values import Json
from ..probes.server import Slot
from ..store.events import EventKind
from ..upstream import Refusal
from ..watchdog.meter import Usage
from .between import between_requests, expected_turn, show_the_new_size
from .occasion import IDLE
from .served_model import ServedModel
from .service import LastExchange, Service
from .turn import Turn

DELAY_SECONDS = 2.0


def schedule(service: Service, last: LastExchange) -> None:
    """Call it when a turn has just ended, with no other request since. The next request cancels the work."""
    if _is_wanted(service, last):
        service.stop_idle_work()
        service.idle_work = service.detach(_work(service, last))


def is_allowed(service: Service) -> bool:
    """Tell whether this proxy may do any idle work at all."""
    if service.settings.no_idle_work or (service.wrapped and service.wrapped.headless):
        return False
    return is_on_own_network(urlsplit(service.upstream.root).hostname or "")


def _is_wanted(service: Service, last: LastExchange) -> bool:
    if not (is_allowed(service) and last.server.is_llamacpp):
        return False
    now = service.store.get(last.conversation.id)
    if now is None or now.visit.side or now.visit.nested or service.in_flight.total():
        return False
    return bool(last.reply.text) and not now.last_turn.awaits_tools and now.last_turn.cache_hit is not None


async def _work(service: Service, last: LastExchange) -> None:
    with service.surviving(), suppress(Refusal):
        slots_before = await last.server.slot_states()
        await asyncio.sleep(DELAY_SECONDS)
        slot = await _own_slot(service, last, slots_before)
        if slot is not None:
            await read_ahead(service, last, slot)


async def _own_slot(service: Service, last: LastExchange, slots_before: list[Slot]) -> Json | None:
    """Give the options that keep a request in the conversation's slot, or None unless it is known to be there."""
    now = service.store.get(last.conversation.id)
    if now is None or now.pending == "clear" or now.visit.active != last.conversation.visit.active:
        return None
    if service.store.other_active_since(now.id, now.visit.active) or not await last.server.is_loaded():
        return None
    slots = await last.server.slot_states()
    if slots != slots_before or any(slot.is_busy for slot in slots):
        return None
    if not slots:
        return {} if last.server.slots == 1 else None
    usage = service.memory(now.id).last_usage
    own = [slot for slot in slots if usage and _has_served(slot, usage)]
    return {"id_slot": own[0].id} if len(own) == 1 else None


def _has_served(slot: Slot, usage: Usage) -> bool:
    """No reply names its slot, and where requests overlap, the latest task is another's. So we go by its size."""
    if slot.held is not None:
        return (usage.prompt or 0) <= slot.held <= (usage.context or 0)
    return slot.written == usage.output


async def read_ahead(service: Service, last: LastExchange, slot: Json) -> None:
    """Make any compaction that is due, and have the server read the prompt up to the user's next message."""
    turn = replace(expected_turn(service, last, IDLE), slot=slot)
    with logged(turn, "your next message") as turn, turn.journal.showing(lambda: IDLE.shows, at_once=True):
        async with between_requests(turn, last) as attempt:
            usage = await ServedModel(attempt).read_ahead(attempt.history.view())
    now = turn.conversation_now()
    is_unchanged = now.revision == attempt.conversation.revision and not now.pending
    if usage.prompt is not None and now.last_turn.context_tokens is None and is_unchanged:
        show_the_new_size(attempt, usage.prompt)


@contextmanager
def logged(turn: Turn, awaited: str) -> Iterator[Turn]:
    """Log what comes of the requests that the block makes with this turn. `awaited` names the message to come."""
    answers: list[Reader] = []
    try:
        yield replace(turn, on_own_request=answers.append)
    except asyncio.CancelledError:
        turn.journal.log(EventKind.IDLE_WORK, "Stopped idle work, as a request came or the run ended.")
        raise
    except Refusal as refusal:
        turn.journal.log(EventKind.IDLE_WORK, f"Idle work failed. {refusal}")
        raise
    if answers[-1].usage.prompt is not None:
        read = sum(answer.usage.input or 0 for answer in answers)
        turn.journal.log(EventKind.IDLE_WORK, f"Idle work: the server read {read} tokens ahead of {awaited}.", read)
