"""Work on a conversation between its requests, from the last request and its reply."""

from dataclasses import replace

from ..watchdog.history import History
from ..watchdog.messages import Message
from ..watchdog.transcript import Transcript
from .journal import Journal
from .service import LastExchange, Service
from .watch import Watch

NEXT_MESSAGE = Message("user", "…")


def watch_of_the_next_request(service: Service, last: LastExchange) -> Watch:
    """As it will be if the user now sends a message. Call it under the conversation's lock."""
    messages = list(last.transcript.messages)
    if last.reply.text and not last.reply.calls:
        earlier = [messages[at] for at in last.transcript.replies]
        echoes_reasoning = not earlier or any(reply.reasoning for reply in earlier)
        reply = last.reply.as_message()
        messages.append(reply if echoes_reasoning else replace(reply, reasoning=""))
    transcript = Transcript([*messages, NEXT_MESSAGE], last.transcript.profile, has_tools=last.transcript.has_tools)
    journal = Journal(service, last.conversation)
    journal.refresh()
    journal.window = replace(last.window, longest_reply=service.store.longest_recent_reply(last.conversation.id))
    watch = Watch(service, journal, last.draft, History(transcript), borrows=False)
    watch.replay(transcript)
    return watch
