"""Carries out what `lcs compact` and `lcs handover` have ordered through the store."""

import asyncio
from dataclasses import replace

from ..dialects.base import Reader
from ..status import describe_progress
from ..store.events import EventKind
from ..store.orders import Order
from ..text import counted, tokens
from ..upstream import Refusal
from ..watchdog.handover.handover import for_another_conversation
from ..watchdog.ladder.compaction import fresh_summary
from ..watchdog.ladder.summary import NoSummary
from . import idle
from .between import between_requests, expected_turn, show_the_new_size
from .occasion import COMPACT_COMMAND, HANDOVER_COMMAND
from .revise import shares_of
from .served_model import ServedModel
from .service import LastExchange, Service
from .turn import Turn

POLL_SECONDS = 0.2


class Declined(Exception):
    """The order cannot be carried out now, but could be later. The message says why."""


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
    answers: list[Reader] = []
    occasion = COMPACT_COMMAND if order.command == "compact" else HANDOVER_COMMAND
    turn = replace(expected_turn(service, last, occasion), on_own_request=answers.append)
    work = service.detach(_compact(turn, last) if order.command == "compact" else _handover(turn, last))
    while not work.done():
        service.store.orders.set_state(order.id, "taken", _progress(answers[-1]) if answers else "")
        await asyncio.wait([work], timeout=POLL_SECONDS)
    if last is turn.memory.last_exchange:
        idle.schedule(service, last)
    return work.result()


def _last_exchange(service: Service, conversation_id: str) -> LastExchange:
    conversation = service.store.get(conversation_id)
    last = service.memory(conversation_id).last_exchange
    if service.in_flight.total() or (service.lock(conversation_id).locked() and not service.idle_work):
        raise Declined("the model is at work")
    if not conversation or not last:
        raise Declined("the proxy does not hold its history")
    if conversation.pending == "clear":
        raise Declined("a clear is pending")
    return last


def _progress(answer: Reader) -> str:
    if words := len(answer.reply.text.split()):
        return f"{counted(words, 'word')} written"
    return describe_progress(answer.progress) or ""


async def _compact(turn: Turn, last: LastExchange) -> str:
    async with between_requests(turn, last) as attempt:
        compaction = attempt.fitted.compaction
        if compaction is None:
            raise attempt.fitted.summary_failure or Refusal("There are no earlier turns to summarise.")
        if not attempt.fitted.is_estimated:
            show_the_new_size(attempt, attempt.fitted.most_tokens)
    freed = (compaction.before or 0) - (compaction.after or 0)
    if freed <= 0:
        return f"{shares_of(attempt)}, which freed nothing"
    about = "about " if attempt.fitted.is_estimated else ""
    return f"{shares_of(attempt)}, which freed {about}{tokens(freed)} tokens"


async def _handover(turn: Turn, last: LastExchange) -> str:
    async with between_requests(turn, last) as attempt:
        summary = await fresh_summary(attempt.history, attempt.window, ServedModel(attempt))
    turn.journal.log(EventKind.HANDOVER, "Had a summary written for `lcs handover`. The prompt is as it was.")
    return for_another_conversation(attempt.history, summary, attempt.window.handover_bytes)
