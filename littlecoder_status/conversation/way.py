"""This is a request's way through lcs. Each step gives a new value to the next."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ..upstream import Refusal
from .agent import Agent
from .between import handover_if_asked
from .draft import Request
from .identify import identify
from .prepare import prepare
from .record import record, recorded_if_broken
from .service import Service
from .setbacks import has_begun_to_act, listen, try_again
from .turn import Turn


async def respond(service: Service, request: Request, agent: Agent) -> None:
    """Get the agent an answer to its request, or raise Refusal."""
    turn = None
    with service.surviving():
        turn = identify(service, request, agent.expect_a_wait)
    if turn is None:
        return await agent.pass_through()

    with _in_flight(turn):
        if handover := await handover_if_asked(turn):
            return await agent.reply(handover)

        attempt = await prepare(turn)  # replay, fit and mend
        while attempt:
            async with agent.forward(attempt.outgoing) as answer:
                with recorded_if_broken(attempt, answer.reader):
                    attempt, setback = await listen(attempt, answer)  # relay all but the end
                    better = await try_again(attempt, setback, answer.reader) if setback else None
                if better is None:
                    record(attempt, answer.reader)  # before the agent sees the end, and asks `lcs status`
                    return await answer.finish()
                await answer.abandon(has_begun_to_act=has_begun_to_act(attempt, answer.reader))
            attempt = better
        return await agent.pass_through()  # a fault of ours left nothing better to send


@contextmanager
def _in_flight(turn: Turn) -> Iterator[None]:
    turn.service.in_flight[turn.conversation_id] += 1
    try:
        yield
    except Refusal as error:
        turn.journal.refusal(error.in_short, str(error))
        error.is_told = True
        raise
    finally:
        turn.service.in_flight -= Counter([turn.conversation_id])
        turn.has_ended.set()
