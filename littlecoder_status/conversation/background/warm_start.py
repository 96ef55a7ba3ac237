"""A warm start: while the agent starts and the user types, the server reads the opening that this agent last sent."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from ...dialects import dialect_for
from ...dialects.opening import without_other_fields
from ...dialects.values import Json
from ...probes.server import Server
from ...store.events import EventKind
from ...store.openings import Opening
from ...store.records import Conversation
from ...upstream import Refusal, Route
from ...watchdog.cache.differences import likely_differences
from ...watchdog.history.history import History
from ...watchdog.messages import digest
from ...watchdog.transcript.transcript import Transcript
from ...watchdog.window import Window
from ..draft import Draft, Request
from ..identify.assign import LIVE_SECONDS
from ..occasion import TURN, WARM_START
from ..prompt.prepare import unedited_attempt
from ..prompt.windows import window_of
from ..scope import Scope
from ..server import ServedModel
from ..service import Service, Wrapped
from ..turn import Attempt, Turn
from . import idle
from .between import NEXT_MESSAGE


@dataclass(frozen=True)
class _StoredOpening:
    digest: str


def keep_the_opening(scope: Scope, attempt: Attempt) -> None:
    """Store a turn's opening for the next run, unless it is the one that was stored last."""
    turn = attempt.turn
    service = scope.service
    draft = attempt.draft
    visit = turn.identified.visit
    if not (service.wrapped and _is_wanted(service) and attempt.server.traits.reads_ahead):
        return
    if turn.occasion is not TURN or visit.side or visit.nested:
        return
    stored = _StoredOpening(digest(draft.prompt.system, draft.prompt.tools, draft.prompt.options))
    if stored == scope.memory.get(_StoredOpening):
        return
    scope.memory.put(stored)
    path = draft.request.route.path.partition("?")[0]  # a query can hold a key
    body = without_other_fields(draft.with_view([NEXT_MESSAGE]))
    opening = Opening(turn.conversation_id, service.wrapped.folder, path, body)
    service.store.openings.add(service.wrapped.command, service.upstream.root, opening)


def begin(service: Service) -> None:
    """Begin the warm start, just before the agent starts. Its first request cancels the work."""
    if service.wrapped and _is_wanted(service):
        service.idle_work = service.detach(_work(service, service.wrapped))


def _is_wanted(service: Service) -> bool:
    """Return whether a warm start is allowed. Without the steady prompt, no system prompt may be stored."""
    return idle.is_allowed(service) and not service.settings.no_steady_prompt


async def _work(service: Service, wrapped: Wrapped) -> None:
    with service.surviving(), suppress(Refusal):
        openings = service.store.openings.likeliest(wrapped.command, service.upstream.root, wrapped.folder)
        conversation = service.store.get(openings[0].conversation) if openings else None
        if conversation is None:
            return
        draft, *earlier = (draft_of(opening.path, {}, opening.body) for opening in openings)
        server = await probe_without_loading(service, draft)
        slot = await free_slot(service, server)
        scope = Scope(service, conversation.id, WARM_START)
        turn = Turn(draft, History(Transcript.of(draft.prompt)), conversation, WARM_START, slot=slot or {})
        if server.api.unanswered:
            scope.journal.log(EventKind.IDLE_WORK, "No warm start: the server is busy or loading, or it needs a key.")
        if slot is not None:
            old_folder = None if openings[0].folder == wrapped.folder else openings[0].folder
            await _read(scope, turn, server, earlier[0] if earlier else None, old_folder)


async def _read(scope: Scope, turn: Turn, server: Server, earlier: Draft | None, old_folder: str | None) -> None:
    """Read in stages, since a hybrid model resumes only where an earlier prompt ended."""
    view = [NEXT_MESSAGE]
    window = expected_window(scope.service, server, turn.identified, turn.draft)
    with idle.logged(scope, "a later run's first message"):
        model = ServedModel(scope, unedited_attempt(scope, turn, server, window))
        prompt = await model.render(view) or ""
        earlier_prompt = await server.render(earlier.as_chat(view)) if earlier else None
        for end in likely_differences(prompt, earlier_prompt, old_folder):
            await model.read_text_ahead(prompt[:end])
        await model.read_ahead(view)


def draft_of(path: str, headers: Mapping[str, str], body: Json, size: int = 0) -> Draft:
    """Make a draft of a request that did not come over the network. Raise one of MALFORMED."""
    dialect = dialect_for(path)
    if dialect is None:
        raise ValueError(f"{path} is no chat route")
    headers = {name.lower(): value for name, value in headers.items()} | {"content-type": "application/json"}
    route = Route("POST", path, tuple((name.encode(), value.encode()) for name, value in headers.items()))
    return Draft.of(Request(route, headers, dialect, body, size=size))


async def probe_without_loading(service: Service, draft: Draft) -> Server:
    """Probe the server. Where that might load the model, return a server of which nothing is known."""
    model = draft.prompt.model
    server = await service.upstream.probe(draft.request.headers, None)
    if server.api.unanswered or (model and await server.would_load(model)):
        return Server(server.api, model)
    return await service.upstream.probe(draft.request.headers, model)


def expected_window(service: Service, server: Server, conversation: Conversation, draft: Draft) -> Window:
    size, _ = window_of(service, server, conversation.serving)
    return Window(size, service.settings.compact_at, 0, draft.prompt.opening_size)


async def free_slot(service: Service, server: Server, resumed: str | None = None) -> Json | None:
    """Return the options that keep a request out of everybody else's slot, or None if there is no such way."""
    if not (server.traits.reads_ahead and await server.is_loaded()):
        return None
    slots = await server.slot_states()
    if any(slot.is_busy for slot in slots) or (server.slots > 1 and not slots):
        return None
    recent = service.store.active_since(time.time() - LIVE_SECONDS)
    if all(other.id == resumed or other.visit.run == service.run for other in recent):
        return {}  # the server chooses the slot that the user's message is about to take anyway
    unused = [slot.id for slot in slots if slot.task is None]
    return {"id_slot": unused[0]} if unused else None
