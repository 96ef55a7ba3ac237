"""Books a side request that has no id to the conversation whose first message it quotes.

An agent may ask for a title before the conversation begins, or while another agent is at work. `lcs forget` has to
find that request, since what is stored of it quotes the user.
"""

import time
from dataclasses import dataclass

from ...store.records import Conversation
from ...text import excerpt
from ...watchdog.messages import Prompt
from ...watchdog.transcript.identity import Reason
from ..service import Service

RECENT_SECONDS = 15 * 60
LONGEST_TEXT = 4000
SHORTEST_QUOTE = 20
"""In characters. Any request may hold a shorter message by chance, so only one for a title is believed then."""


@dataclass(frozen=True)
class _Request:
    text: str
    is_for_a_title: bool
    longest_quote: int = 0


def book_a_side_request(service: Service, side: Conversation, prompt: Prompt) -> None:
    """Give a new side request to a recent conversation that it quotes, and keep its text in memory for a later one."""
    text = excerpt(" ".join(message.text[:LONGEST_TEXT] for message in prompt.messages), LONGEST_TEXT)
    service.memories.of(side.id).put(_Request(text, side.visit.reason == Reason.TITLE))
    for conversation in reversed(service.store.active_since(time.time() - RECENT_SECONDS)):
        if conversation.visit.run == service.run:
            _book_if_quoted(service, side, conversation)


def claim_side_requests(service: Service, started: Conversation) -> None:
    """Give a new conversation the side requests that have no owner yet, and those that quote it."""
    service.store.claim_side_requests(started)
    for side in service.store.side_requests_since(service.run, time.time() - RECENT_SECONDS):
        _book_if_quoted(service, side, started)


def _book_if_quoted(service: Service, side: Conversation, conversation: Conversation) -> None:
    """Book it there, unless it quotes more of another conversation's first message."""
    memory = service.memories.of(side.id)
    request = memory.get(_Request)
    quote = conversation.title.removesuffix("…")
    if not request or quote not in request.text:
        return
    if len(quote) >= max(request.longest_quote, 1 if request.is_for_a_title else SHORTEST_QUOTE):
        service.store.set_parent(side.id, conversation.id)
        memory.put(_Request(request.text, request.is_for_a_title, len(quote)))
