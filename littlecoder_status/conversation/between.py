"""Work on a conversation between two of its requests. It takes the same steps as a request does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from ..upstream import Refusal
from ..watchdog.history.history import History
from ..watchdog.messages import Message
from .contents import contents_of
from .occasion import AGENTS_SUMMARY, Occasion
from .offered_tools import offered_tools
from .prepare import replay_and_fit, unedited_attempt
from .service import LastExchange, Service
from .turn import Attempt, Turn

NEXT_MESSAGE = Message("user", "…")
"""This stands in for what the user will say to an answer."""


def expected_turn(service: Service, last: LastExchange, occasion: Occasion) -> Turn:
    """Give the conversation's next turn, as far as it is known."""
    return Turn(service, last.draft, _expected_history(last, occasion), last.conversation, occasion)


@asynccontextmanager
async def between_requests(turn: Turn, last: LastExchange) -> AsyncIterator[Attempt]:
    """Replay and fit the expected turn. A request of the conversation waits until the block has ended."""
    async with turn.service.lock(turn.conversation_id):
        window = replace(last.window, longest_reply=turn.store.longest_recent_reply(turn.conversation_id))
        yield await replay_and_fit(unedited_attempt(turn, last.server, window))


def _expected_history(last: LastExchange, occasion: Occasion) -> History:
    """Without an answer, as while a tool runs or after Esc, the task goes on from the last request."""
    if not last.reply.text or last.reply.calls:
        return last.unedited
    transcript = last.unedited.transcript
    earlier = [transcript.messages[at] for at in transcript.replies]
    answer = last.reply.as_message()
    if earlier and not any(reply.reasoning for reply in earlier):  # this agent does not send reasoning back
        answer = replace(answer, reasoning="")
    new = [answer] if occasion.compacts == "never" else [answer, NEXT_MESSAGE]
    return replace(last.unedited, transcript=transcript.with_messages([*transcript.messages, *new]))


def show_the_new_size(attempt: Attempt, size: int) -> None:
    """After a compaction between two requests, no response tells the line how full the window is."""
    contents = contents_of(attempt.draft.prompt, attempt.history, size, reply_tokens=0, tools=offered_tools(attempt))
    attempt.turn.store.set_contents(attempt.turn.conversation_id, contents, of_a_turn=False)


async def handover_if_asked(asking: Turn) -> str | None:
    """An agent's own request for a summary would be read afresh. Our compaction, from the cache, answers it."""
    last = asking.memory.last_exchange
    if asking.reason != "side request: summary" or not last or not asking.draft.body.get("stream"):
        return None
    with asking.service.surviving(Refusal):
        turn = replace(expected_turn(asking.service, last, AGENTS_SUMMARY), on_wait=asking.on_wait)
        async with between_requests(turn, last) as attempt:
            if attempt.fitted.compaction and attempt.history.handover:
                return attempt.history.handover.text
    return None
