"""Work on a conversation between its requests, from the last request and its reply."""

from dataclasses import replace

from ..upstream import Refusal
from ..watchdog.history import History
from ..watchdog.messages import Message
from .fit import fit
from .journal import Journal
from .occasion import Occasion
from .replay import replay
from .service import LastExchange, Service
from .turn import Outgoing, Setback, Turn

NEXT_MESSAGE = Message("user", "…")


def next_turn(service: Service, last: LastExchange, occasion: Occasion) -> Turn:
    """As it will be if the user now sends a message. Call it under the conversation's lock."""
    messages = list(last.transcript.messages)
    if last.reply.text and not last.reply.calls:
        earlier = [messages[at] for at in last.transcript.replies]
        echoes_reasoning = not earlier or any(reply.reasoning for reply in earlier)
        reply = last.reply.as_message()
        messages.append(reply if echoes_reasoning else replace(reply, reasoning=""))
    journal = Journal(service, last.conversation, occasion)
    journal.refresh()
    journal.window = replace(last.window, longest_reply=service.store.longest_recent_reply(last.conversation.id))
    history = History(last.transcript.with_messages([*messages, NEXT_MESSAGE]))
    turn = Turn(service, journal, last.draft, history, Outgoing(last.draft.body), server=last.server)
    replay(turn)
    return turn


async def handover_if_asked(asking: Turn) -> str | None:
    """An agent's own request for a summary would be read afresh. Our compaction, from the cache, answers it."""
    service, last = asking.service, asking.memory.last_exchange
    if not asking.asks_for_a_summary or not last or not asking.draft.body.get("stream"):
        return None
    with service.surviving(Refusal):
        async with service.lock(last.conversation.id):
            turn = replace(next_turn(service, last, Occasion.AGENTS_SUMMARY), on_wait=asking.on_wait)
            before = turn.history.handover
            await fit(turn, Setback())
        if turn.history.handover and turn.history.handover != before:
            return turn.history.handover.text
    return None
