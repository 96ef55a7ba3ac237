"""Takes up a conversation that the agent has resumed, before its first request.

pi's extension builds that request without sending it, and leaves it in the run's folder. It is no turn. It only tells
the proxy what it would know if it had served the conversation's last exchange itself.
"""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace

from ...dialects.values import MALFORMED
from ...run_folder import RunFolder
from ...upstream import Refusal
from ...watchdog.cache.system_prompt import SteadyPrompt
from ...watchdog.history.history import History
from ...watchdog.model import Reply
from ..draft import Draft
from ..identify.recognise import find, history_of, read_transcript
from ..service import Service
from ..turn import LastExchange
from . import idle
from .warm_start import draft_of, expected_window, free_slot, probe_without_loading

POLL_SECONDS = 0.2


async def watch(service: Service, folder: RunFolder) -> None:
    """Watch the run's folder for the whole run, since the user can resume a conversation at any time."""
    while True:
        await asyncio.sleep(POLL_SECONDS)
        with service.surviving():
            draft = _unsent_draft(folder)
            last = await _take_up(service, draft) if draft else None
            if last and idle.is_allowed(service):
                service.idle_work = service.detach(_read_ahead(service, last, after=service.idle_work))


def _unsent_draft(folder: RunFolder) -> Draft | None:
    if text := folder.take_unsent_request():
        with suppress(*MALFORMED):
            unsent = json.loads(text)
            return draft_of(unsent["path"], unsent["headers"], unsent["body"], size=len(text))
    return None


async def _take_up(service: Service, draft: Draft) -> LastExchange | None:
    """Remember the last exchange. Return None if the conversation is unknown, or a real request has come."""
    requests_before = service.requests
    server = await probe_without_loading(service, draft)
    if service.requests != requests_before or service.in_flight.total() or not draft.prompt.messages:
        return None
    transcript = read_transcript(service.store, draft.prompt)
    if not (found := find(service, draft, transcript)):
        return None

    visit = replace(found.conversation.visit, run=service.run)  # commands send their orders to this run
    conversation = replace(found.conversation, visit=visit)
    service.store.set_visit(conversation.id, visit)
    history = history_of(service.store, conversation.id, transcript)
    draft = _with_the_last_system_prompt(draft, service.store.steady.system_prompt(conversation.id, history.branch))
    asked, reply = _split_off_the_answer(history)
    last = LastExchange(
        conversation, draft, asked, reply, server, expected_window(service, server, conversation, draft)
    )
    service.memories.of(conversation.id).put(last, draft.request.size)
    service.memories.forget_old_histories()
    return last


def _with_the_last_system_prompt(draft: Draft, stored: SteadyPrompt | None) -> Draft:
    """Return the draft with the stored system prompt. Other extensions may yet edit the one that it has."""
    in_order = draft.with_tools_in_order(stored.tool_order) if stored else draft
    if stored and stored.current and stored.model_and_tools == SteadyPrompt.of(in_order.prompt).model_and_tools:
        return draft.with_system(stored.current)
    return draft


def _split_off_the_answer(history: History) -> tuple[History, Reply]:
    *earlier, answer = history.transcript.messages
    if answer.role != "assistant" or answer.calls or not (answer.text and earlier):
        return history, Reply()
    asked = replace(history, transcript=history.transcript.with_messages(earlier))
    return asked, Reply(text=answer.text, reasoning=answer.reasoning)


async def _read_ahead(service: Service, last: LastExchange, after: asyncio.Task[None] | None) -> None:
    with service.surviving(), suppress(Refusal):
        if after and not after.done():
            await after  # or its slot would look busy; a request that cancels this task cancels that one too
        slot = await free_slot(service, last.server, resumed=last.conversation.id)
        now = service.store.get(last.conversation.id)
        if slot is not None and now and now.pending != "clear":
            await idle.read_ahead(service, last, slot)
