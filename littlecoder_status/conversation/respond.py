"""A request's way through lcs: identify, prepare, forward, listen, record."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..dialects.reader import Reader
from ..dialects.values import MALFORMED, Json
from ..upstream import Refusal, Unreachable
from ..watchdog.history.loop_breaking import must_end
from ..watchdog.model import Reply
from ..watchdog.reply.copies import with_a_note
from ..watchdog.reply.problems import Problem
from .agent import Agent, ServerResponse
from .background import idle, warm_start
from .background.between import handover_if_asked
from .draft import Request
from .identify.assign import identify
from .outage import wait_for_the_server
from .prompt.prepare import prepare
from .prompt.preview import preview
from .reply import rescue
from .reply.diagnosis import Diagnosis
from .reply.ending import end_the_turn
from .reply.listen import listen
from .reply.record import Recorded, record
from .reply.retry import try_again
from .scope import Scope
from .service import Service
from .turn import Attempt


async def respond(service: Service, request: Request, agent: Agent) -> None:
    """Get the agent a reply to its request, or raise Refusal."""
    turn = None
    with service.surviving():
        turn = identify(service, request)
    if turn is None:
        await agent.pass_through(request.body)
        return

    scope = Scope(service, turn.conversation_id, turn.occasion, on_wait=agent.expect_a_wait)
    with _in_flight(scope):
        if handover := await handover_if_asked(scope, turn):
            await agent.end_with(Reply(handover), request.dialect.reader())
            return
        attempt = await prepare(scope, turn)
        if attempt is None:  # after a fault of ours
            await agent.pass_through(body_with_stored_edits(service, request))
        elif attempt.loop and must_end(attempt.loop):
            await end_the_turn(scope, attempt, agent, attempt.loop)
        else:
            await _get_a_reply(scope, attempt, agent)


async def _get_a_reply(scope: Scope, first: Attempt, agent: Agent) -> None:
    attempt: Attempt | None = first
    while attempt:
        try:
            async with agent.forward(attempt.outgoing) as response:
                attempt = await _relay(scope, attempt, agent, response)
        except Unreachable as error:
            await wait_for_the_server(scope, error)
            assert attempt
            attempt = await prepare(scope, attempt.turn, attempt.setbacks) or attempt


async def _relay(scope: Scope, attempt: Attempt, agent: Agent, response: ServerResponse) -> Attempt | None:
    """Relay one response. Return a better attempt if it is of no use, and otherwise end the agent's reply."""
    reader = response.reader
    try:
        attempt, setback = await listen(scope, attempt, response)  # relays all but the end
        outcome = await try_again(scope, attempt, setback, reader) if setback else None
    except BaseException:  # one side hung up, but the tokens that were reported still count
        if reader.usage.prompt is not None:
            _record(scope, attempt, reader)
        raise

    if isinstance(outcome, Attempt):
        rescue.go_back(agent, outcome)
        return outcome
    if outcome:
        note = rescue.give_up(scope, attempt, agent, outcome, reader)
        _record(scope, attempt, reader, outcome.problem)
        rescue.keep_the_models_copy(scope, agent, reader.reply, note)
        await agent.end_with(with_a_note(reader.reply, note), reader)
    else:
        _record(scope, attempt, reader)  # before the agent sees the end, and asks `lcs status`
        if attempt.setbacks:
            rescue.keep_the_models_copy(scope, agent, reader.reply)
        await response.finish()
    return None


def body_with_stored_edits(service: Service, request: Request) -> Json:
    """Return the body with the edits that are stored for it, or as it came if lcs cannot read it."""
    with service.surviving(), suppress(*MALFORMED):
        return preview(service, request)
    return request.body


def _record(scope: Scope, attempt: Attempt, reader: Reader, given_up_on: Problem | None = None) -> None:
    with scope.service.surviving():
        if recorded := record(scope, attempt, reader, given_up_on):
            scope.service.follow_up(_after_response(scope, recorded))


async def _after_response(scope: Scope, recorded: Recorded) -> None:
    """Do what can wait until the agent has its reply."""
    service = scope.service
    await scope.has_ended.wait()
    with service.surviving():
        if recorded.exchange:
            warm_start.keep_the_opening(scope, recorded.attempt)
            if service.requests == scope.requests_at_the_start:
                idle.schedule(service, recorded.exchange)
        await Diagnosis(scope, recorded).run()


@contextmanager
def _in_flight(scope: Scope) -> Iterator[None]:
    """Count the request as under way while the block runs, and log a refusal that ends it."""
    scope.service.in_flight[scope.conversation_id] += 1
    try:
        yield
    except Refusal as error:
        scope.tell_of_a_refusal(error.in_short, str(error))
        error.is_told = True
        raise
    finally:
        scope.service.in_flight -= Counter([scope.conversation_id])
        scope.has_ended.set()
