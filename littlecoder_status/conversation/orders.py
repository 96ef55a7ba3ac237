"""Carries out what `lcs compact` and `lcs handover` have ordered through the store."""

import asyncio
from dataclasses import replace

from ..status import describe_progress
from ..store.orders import Order
from ..text import counted, tokens
from ..upstream import Refusal
from ..watchdog.compaction import fresh_summary
from ..watchdog.handover import for_another_conversation
from ..watchdog.summary import NoSummary
from . import idle
from .ahead import next_turn
from .contents import contents_of
from .fit import fit
from .occasion import Occasion
from .served_model import ServedModel
from .service import LastExchange, Service
from .turn import Setback, Turn

POLL_SECONDS = 0.2


class Declined(Exception):
    """It cannot be done now, but could be later. The message says why."""


async def take_orders(service: Service) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        with service.surviving():
            for order in service.store.orders.given_to(service.run):
                await _answer(service, order)


async def _answer(service: Service, order: Order) -> None:
    orders = service.store.orders
    orders.set_state(order.id, "taken")
    try:
        orders.set_state(order.id, "done", await _carry_out(service, order))
    except Declined as reason:
        orders.set_state(order.id, "declined", str(reason))
    except NoSummary as reason:
        orders.set_state(order.id, "failed", f"No usable summary came: {reason}. Try again.")
    except Refusal as reason:
        orders.set_state(order.id, "failed", str(reason))


async def _carry_out(service: Service, order: Order) -> str:
    last = _last_exchange(service, order.conversation)
    service.stop_idle_work()
    async with service.lock(order.conversation):
        turn = next_turn(service, last, Occasion.COMMAND)
        work = service.detach(_compact(turn) if order.command == "compact" else _handover(turn))
        while not (await asyncio.wait([work], timeout=POLL_SECONDS))[0]:
            service.store.orders.set_state(order.id, "taken", _progress(turn))
    if order.command == "compact" and last is turn.memory.last_exchange:
        idle.schedule(service, last)
    return work.result()


def _last_exchange(service: Service, name: str) -> LastExchange:
    conversation, last = service.store.get(name), service.memory(name).last_exchange
    if service.in_flight.total() or (service.lock(name).locked() and not service.idle_work):
        raise Declined("the model is at work")
    if not conversation or not last:
        raise Declined("the proxy does not hold its history")
    if conversation.pending == "clear":
        raise Declined("a clear is pending")
    return last


def _progress(turn: Turn) -> str:
    if not (answer := turn.own_answer):
        return ""
    if words := len(answer.reply.text.split()):
        return f"{counted(words, 'word')} written"
    return describe_progress(answer.progress) or ""


async def _compact(turn: Turn) -> str:
    journal, model, before = turn.journal, ServedModel(turn), turn.history
    used = await model.count(before.view())
    await fit(turn, Setback())
    if turn.history.handover == before.handover:
        raise turn.summary_failure or Refusal("There are no earlier turns to summarise.")
    now = await ServedModel(turn).count(turn.history.view())
    if not journal.is_estimating():
        contents = contents_of(turn.draft.prompt, turn.history, now, reply_tokens=0)
        turn.service.store.set_contents(journal.conversation.id, contents, of_a_turn=False)
    freed = f"freed {'about ' * journal.is_estimating()}{tokens(used - now)} tokens" if now < used else "freed nothing"
    return f"from {journal.share(used)} to {journal.share(now)} of the window, which {freed}"


async def _handover(turn: Turn) -> str:
    window, transcript = turn.journal.window, turn.history.transcript
    history = replace(turn.history, transcript=transcript.with_messages(transcript.messages[:-1]))  # no next message
    summary = await fresh_summary(history, window, ServedModel(turn))
    turn.journal.log("handover", "Had a summary written for `lcs handover`. The prompt is as it was.")
    return for_another_conversation(history, summary, window.handover_bytes)
