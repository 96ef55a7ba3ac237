"""Idle work: while the user reads and types, do what their next message would have to wait for."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from ..addresses import is_on_own_network
from ..dialects.values import Json
from ..probes.api import number
from ..store.events import EventKind
from ..upstream import Refusal
from .between import between_requests, expected_turn, show_the_new_size
from .occasion import IDLE
from .served_model import ServedModel
from .service import LastExchange, Service

DELAY_SECONDS = 2.0


def schedule(service: Service, last: LastExchange) -> None:
    """Call it when a turn has just ended, with no other request since. The next request cancels the work."""
    if _is_wanted(service, last):
        service.stop_idle_work()
        service.idle_work = service.detach(_work(service, last))


def _is_wanted(service: Service, last: LastExchange) -> bool:
    if service.settings.no_idle_work or (service.wrapped and service.wrapped.headless):
        return False
    if not last.server.is_llamacpp or not is_on_own_network(urlsplit(service.upstream.root).hostname or ""):
        return False
    now = service.store.get(last.conversation.id)
    if now is None or now.visit.side or now.visit.nested or service.in_flight.total():
        return False
    return bool(last.reply.text) and not now.last_turn.awaits_tools and now.last_turn.cache_hit is not None


async def _work(service: Service, last: LastExchange) -> None:
    with service.surviving(), suppress(Refusal):
        tasks_before = _latest_tasks(await last.server.slot_states())
        await asyncio.sleep(DELAY_SECONDS)
        slot = await _own_slot(service, last, tasks_before)
        if slot is not None:
            await _read_ahead(service, last, slot)


def _latest_tasks(slots: list[Json]) -> dict[int, int]:
    """Give the latest task of each slot. llama-server numbers its tasks in the order in which they come."""
    return {number(slot, "id") or 0: number(slot, "id_task") or 0 for slot in slots}


async def _own_slot(service: Service, last: LastExchange, tasks_before: dict[int, int]) -> Json | None:
    """Give the options that keep a request in the conversation's slot, or None if another may have come there."""
    now = service.store.get(last.conversation.id)
    if now is None or now.pending == "clear" or now.visit.active != last.conversation.visit.active:
        return None
    if service.store.other_active_since(now.id, now.visit.active) or not await last.server.is_loaded():
        return None
    slots = await last.server.slot_states()
    if _latest_tasks(slots) != tasks_before or any(slot.get("is_processing") for slot in slots):
        return None
    if last.server.slots == 1:
        return {}
    return {"id_slot": max(tasks_before, key=lambda slot: tasks_before[slot])} if tasks_before else None


async def _read_ahead(service: Service, last: LastExchange, slot: Json) -> None:
    turn = replace(expected_turn(service, last, IDLE), slot=slot)
    try:
        with turn.journal.showing(lambda: IDLE.shows, at_once=True):
            async with between_requests(turn, last) as attempt:
                usage = await ServedModel(attempt).read_ahead(attempt.history.view())
    except asyncio.CancelledError:
        turn.journal.log(EventKind.IDLE_WORK, "Stopped idle work, as a request came.")
        raise
    if usage.prompt is None:
        return
    now = turn.conversation_now()
    if now.last_turn.context_tokens is None and now.revision == attempt.conversation.revision and not now.pending:
        show_the_new_size(attempt, usage.prompt)
    text = f"Idle work: the server read {usage.input} tokens ahead of your next message."
    turn.journal.log(EventKind.IDLE_WORK, text, usage.input)
