"""Carries out what `lcs compact` and `lcs handover` have ordered through the store."""

import asyncio

from ...status import describe_progress
from ...store.events import EventKind
from ...store.orders import Order, OrderState
from ...text import counted, tokens
from ...upstream import Refusal
from ...watchdog.handover.handover import for_another_conversation
from ...watchdog.ladder.compaction import fresh_summary
from ...watchdog.ladder.summary import NoSummary
from ..occasion import COMPACT_COMMAND, HANDOVER_COMMAND
from ..prompt.revise import shares_of
from ..scope import Scope
from ..server import ServedModel
from ..service import Service
from ..turn import LastExchange
from . import idle
from .between import between_requests, show_the_new_size

POLL_SECONDS = 0.2


class Declined(Exception):
    """The order cannot be carried out now, but could be later. The message says why."""


async def take_orders(service: Service) -> None:
    """Take each order as it comes. The server has one cache, so they are carried out one at a time."""
    one_at_a_time = asyncio.Lock()
    while True:
        await asyncio.sleep(POLL_SECONDS)
        with service.surviving():
            for order in service.store.orders.given_to(service.run):
                service.store.orders.set_state(order.id, "taken")
                service.detach(_report_on(service, order, one_at_a_time))


async def _report_on(service: Service, order: Order, one_at_a_time: asyncio.Lock) -> None:
    """Start the work, and keep the waiting command informed until it ends."""
    scope = Scope(service, order.conversation, COMPACT_COMMAND if order.command == "compact" else HANDOVER_COMMAND)
    work = service.detach(_carry_out(scope, order, one_at_a_time))
    while not work.done():
        service.store.orders.set_state(order.id, "taken", _progress(scope))
        await asyncio.wait([work], timeout=POLL_SECONDS)
    service.store.orders.set_state(order.id, *work.result())


async def _carry_out(scope: Scope, order: Order, one_at_a_time: asyncio.Lock) -> tuple[OrderState, str]:
    try:
        async with one_at_a_time:
            last = _last_exchange(scope, order)
            scope.service.stop_idle_work()
            try:
                return "done", await (_compact if order.command == "compact" else _handover)(scope, last)
            finally:
                if last is scope.memory.get(LastExchange):
                    idle.schedule(scope.service, last)
    except Declined as reason:
        return "declined", str(reason)
    except NoSummary as reason:
        return "failed", f"No usable summary came: {reason}. Try again."
    except Refusal as reason:
        return "failed", str(reason)
    except Exception as error:
        return "failed", f"lcs failed ({scope.service.log_a_fault(error)}). Details are in {scope.settings.log_path}."


def _last_exchange(scope: Scope, order: Order) -> LastExchange:
    service = scope.service
    conversation = scope.store.get(order.conversation)
    last = scope.memory.get(LastExchange)
    if not scope.store.orders.get(order.id):
        raise Declined("the command has stopped waiting")
    if service.in_flight.total() or (service.lock(order.conversation).locked() and not service.idle_work):
        raise Declined("the model is at work")
    if not conversation or not last:
        raise Declined("the proxy does not hold its history")
    if conversation.pending == "clear":
        raise Declined("a clear is pending")
    return last


def _progress(scope: Scope) -> str:
    if not scope.own_responses:
        return ""
    reader = scope.own_responses[-1]
    if words := len(reader.reply.text.split()):
        return f"{counted(words, 'word')} written"
    return describe_progress(reader.progress) or ""


async def _compact(scope: Scope, last: LastExchange) -> str:
    async with between_requests(scope, last) as attempt:
        compaction = attempt.fitted.compaction
        if compaction is None:
            raise attempt.fitted.summary_failure or Refusal("There are no earlier turns to summarise.")
        if not attempt.fitted.is_estimated:
            show_the_new_size(scope, attempt, attempt.fitted.most_tokens)
    if compaction.freed <= 0:  # it did not fit, so there was no choice
        return f"{shares_of(attempt)}, which freed nothing"
    about = "about " if attempt.fitted.is_estimated else ""
    return f"{shares_of(attempt)}, which freed {about}{tokens(compaction.freed)} tokens"


async def _handover(scope: Scope, last: LastExchange) -> str:
    async with between_requests(scope, last) as attempt:
        summary = await fresh_summary(attempt.history, attempt.window, ServedModel(scope, attempt))
    scope.journal.log(EventKind.HANDOVER, "Had a summary written for `lcs handover`. The prompt is as it was.")
    return for_another_conversation(attempt.history, summary, attempt.window.handover_bytes)
