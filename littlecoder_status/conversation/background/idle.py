"""Idle work: while the user reads and types, do what their next message would have to wait for."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from ...addresses import is_on_own_network
from ...dialects.values import Json
from ...probes.server import Slot
from ...store.events import EventKind
from ...upstream import Refusal
from ...watchdog.meter import Usage
from ..occasion import IDLE
from ..scope import Scope
from ..server import LastRead, ServedModel
from ..service import Service
from ..turn import LastExchange
from .between import between_requests, show_the_new_size

DELAY_SECONDS = 2.0


def schedule(service: Service, last: LastExchange) -> None:
    """Start idle work after a turn that no other request has followed. The next request cancels it."""
    if _is_wanted(service, last):
        service.stop_idle_work()
        service.idle_work = service.detach(_work(service, last))


def is_allowed(service: Service) -> bool:
    """Return whether this proxy may do any idle work at all."""
    if service.settings.no_idle_work or (service.wrapped and service.wrapped.headless):
        return False
    return is_on_own_network(urlsplit(service.upstream.root).hostname or "")


def _is_wanted(service: Service, last: LastExchange) -> bool:
    if not (is_allowed(service) and last.server.traits.reads_ahead):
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
    """Return the options that keep a request in the conversation's slot, or None unless it is known to be there."""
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
    read = service.memories.of(now.id).get(LastRead)
    own = [slot for slot in slots if read and _has_served(slot, read.usage)]
    return {"id_slot": own[0].id} if len(own) == 1 else None


def _has_served(slot: Slot, usage: Usage) -> bool:
    """Return whether the slot has this response's size. No response names its slot."""
    if slot.held is not None:
        return (usage.prompt or 0) <= slot.held <= (usage.context or 0)
    return slot.written == usage.output


async def read_ahead(service: Service, last: LastExchange, slot: Json) -> None:
    """Make any compaction that is due, and have the server read the prompt up to the user's next message."""
    scope = Scope(service, last.conversation.id, IDLE)
    with logged(scope, "your next message"), scope.journal.showing(lambda: IDLE.shows, at_once=True):
        async with between_requests(scope, last, slot) as attempt:
            usage = await ServedModel(scope, attempt).read_ahead(attempt.history.view())
    now = scope.conversation(attempt.turn)
    is_unchanged = now.revision == attempt.conversation.revision and not now.pending
    if usage.prompt is not None and now.last_turn.context_tokens is None and is_unchanged:
        show_the_new_size(scope, attempt, usage.prompt)


@contextmanager
def logged(scope: Scope, awaited: str) -> Iterator[None]:
    """Log what comes of the requests that the block makes. `awaited` names the message to come."""
    try:
        yield
    except asyncio.CancelledError:
        scope.journal.log(EventKind.IDLE_WORK, "Stopped idle work, as a request came or the run ended.")
        raise
    except Refusal as refusal:
        scope.journal.log(EventKind.IDLE_WORK, f"Idle work failed. {refusal}")
        raise
    if scope.own_responses[-1].usage.prompt is not None:
        read = sum(reader.usage.input or 0 for reader in scope.own_responses)
        scope.journal.log(EventKind.IDLE_WORK, f"Idle work: the server read {read} tokens ahead of {awaited}.", read)
