"""Work on a conversation between two of its requests. It takes the same steps as a request does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from ...dialects.values import Json
from ...upstream import Refusal
from ...watchdog.history.history import History
from ...watchdog.messages import Message
from ...watchdog.transcript.identity import Reason
from ..occasion import AGENTS_SUMMARY, Occasion
from ..prompt.prepare import replay_and_fit, unedited_attempt
from ..reply.contents import ReplyTokens, contents_of
from ..reply.reasoning import PrintedReasoning
from ..scope import Scope
from ..turn import Attempt, LastExchange, Turn

NEXT_MESSAGE = Message("user", "…")
"""A stand-in for what the user will say next."""


@asynccontextmanager
async def between_requests(scope: Scope, last: LastExchange, slot: Json | None = None) -> AsyncIterator[Attempt]:
    """Replay and fit the turn that is expected next. A request of the conversation waits until the block has ended."""
    history = _expected_history(last, scope.occasion)
    turn = Turn(last.draft, history, last.conversation, scope.occasion, slot=slot or {})
    async with scope.service.lock(turn.conversation_id):
        window = replace(last.window, longest_reply=scope.store.longest_recent_reply(turn.conversation_id))
        yield await replay_and_fit(scope, unedited_attempt(scope, turn, last.server, window))


def _expected_history(last: LastExchange, occasion: Occasion) -> History:
    """Return the next request's history. Without an answer, as while a tool runs or after Esc, it is the last one."""
    if not last.reply.text or last.reply.calls:
        return last.unedited
    transcript = last.unedited.transcript
    earlier = [transcript.messages[at] for at in transcript.replies]
    answer = last.reply.as_message()
    if earlier and not any(reply.reasoning for reply in earlier):  # this agent does not send reasoning back
        answer = replace(answer, reasoning="")
    new = [answer] if occasion.compacts == "never" else [answer, NEXT_MESSAGE]
    return replace(last.unedited, transcript=transcript.with_messages([*transcript.messages, *new]))


def show_the_new_size(scope: Scope, attempt: Attempt, size: int) -> None:
    """Tell the line how full the window is. After a compaction between two requests, no response does."""
    contents = contents_of(attempt, size, ReplyTokens(), scope.memory.get(PrintedReasoning))
    scope.store.set_contents(scope.conversation_id, contents, of_a_turn=False)


async def handover_if_asked(asking: Scope, turn: Turn) -> str | None:
    """Return our handover if the agent asks for a summary. Its own request would be read afresh, and ours is cached."""
    last = asking.memory.get(LastExchange)
    if turn.reason is not Reason.SUMMARY or not last or not turn.draft.body.get("stream"):
        return None
    with asking.service.surviving(Refusal):
        scope = Scope(asking.service, turn.conversation_id, AGENTS_SUMMARY, asking.on_wait)
        async with between_requests(scope, last) as attempt:
            if attempt.fitted.compaction and attempt.history.handover:
                return attempt.history.handover.text
    return None
