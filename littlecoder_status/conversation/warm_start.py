"""A warm start: while the agent starts and the user types, the server reads the opening that this agent last sent."""

import time
from collections.abc import Mapping
from contextlib import suppress

from ..dialects import dialect_for
from ..dialects.opening import without_other_fields
from ..dialects.values import Json
from ..probes.server import Server
from ..store.events import EventKind
from ..store.openings import Opening
from ..store.records import Conversation
from ..upstream import Refusal, Route
from ..watchdog.cache.differences import likely_differences
from ..watchdog.history.history import History
from ..watchdog.transcript.transcript import Transcript
from ..watchdog.window import Window
from . import idle
from .between import NEXT_MESSAGE
from .draft import Draft, Request
from .identify import LIVE_SECONDS
from .occasion import TURN, WARM_START
from .prepare import unedited_attempt
from .served_model import ServedModel
from .service import Service, Wrapped
from .turn import Attempt, Turn
from .windows import window_of


def keep_the_opening(attempt: Attempt) -> None:
    """Store an answered turn's opening for the next run, unless it is the one that was stored last."""
    turn = attempt.turn
    service = turn.service
    draft = attempt.draft
    visit = turn.identified.visit
    if not (service.wrapped and _is_wanted(service) and attempt.server.is_llamacpp):
        return
    if turn.occasion is not TURN or visit.side or visit.nested:
        return
    texts = (draft.prompt.system, draft.prompt.tools, draft.prompt.options)
    if texts == turn.memory.stored_opening:
        return
    turn.memory.stored_opening = texts
    path = draft.request.route.path.partition("?")[0]  # a query can hold a key
    body = without_other_fields(draft.with_view([NEXT_MESSAGE]))
    opening = Opening(turn.conversation_id, service.wrapped.folder, path, body)
    service.store.openings.add(service.wrapped.command, service.upstream.root, opening)


def begin(service: Service) -> None:
    """Call it just before the agent starts. Its first request cancels the work."""
    if service.wrapped and _is_wanted(service):
        service.idle_work = service.detach(_work(service, service.wrapped))


def _is_wanted(service: Service) -> bool:
    """A user who has switched the steady prompt off is promised that no system prompt is stored."""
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
        turn = Turn(service, draft, History(Transcript.of(draft.prompt)), conversation, WARM_START, slot=slot or {})
        if server.api.unanswered:
            turn.journal.log(EventKind.IDLE_WORK, "No warm start: the server is busy or loading, or it needs a key.")
        if slot is not None:
            old_folder = None if openings[0].folder == wrapped.folder else openings[0].folder
            await _read(turn, server, earlier[0] if earlier else None, old_folder)


async def _read(turn: Turn, server: Server, earlier: Draft | None, old_folder: str | None) -> None:
    """Read in stages, since a hybrid model resumes only where an earlier prompt ended."""
    view = [NEXT_MESSAGE]
    window = expected_window(turn.service, server, turn.identified, turn.draft)
    with idle.logged(turn, "a later run's first message") as turn:
        model = ServedModel(unedited_attempt(turn, server, window))
        prompt = await model.render(view) or ""
        earlier_prompt = await server.render(earlier.as_chat(view)) if earlier else None
        for end in likely_differences(prompt, earlier_prompt, old_folder):
            await model.read_text_ahead(prompt[:end])
        await model.read_ahead(view)


def draft_of(path: str, headers: Mapping[str, str], body: Json, size: int = 0) -> Draft:
    """Make a draft of a request that did not come over the network. Raises one of MALFORMED."""
    dialect = dialect_for(path)
    if dialect is None:
        raise ValueError(f"{path} is no chat route")
    headers = {name.lower(): value for name, value in headers.items()} | {"content-type": "application/json"}
    route = Route("POST", path, tuple((name.encode(), value.encode()) for name, value in headers.items()))
    return Draft.of(Request(route, headers, dialect, body, size=size))


async def probe_without_loading(service: Service, draft: Draft) -> Server:
    """Where a question about the model might load it, the result is a server of which nothing is known."""
    model = draft.prompt.model
    server = await service.upstream.probe(draft.request.headers, None)
    if server.api.unanswered or (model and await server.would_load(model)):
        return Server(server.api, model)
    return await service.upstream.probe(draft.request.headers, model)


def expected_window(service: Service, server: Server, conversation: Conversation, draft: Draft) -> Window:
    size, _ = window_of(service, server, conversation.serving)
    return Window(size, service.settings.compact_at, 0, draft.prompt.preamble_size)


async def free_slot(service: Service, server: Server, resumed: str | None = None) -> Json | None:
    """Give the options that keep a request out of everybody else's slot, or None if there is no such way."""
    if not (server.is_llamacpp and await server.is_loaded()):
        return None
    slots = await server.slot_states()
    if any(slot.is_busy for slot in slots) or (server.slots > 1 and not slots):
        return None
    recent = service.store.active_since(time.time() - LIVE_SECONDS)
    if all(other.id == resumed or other.visit.run == service.run for other in recent):
        return {}  # the server chooses the slot that the user's message is about to take anyway
    unused = [slot.id for slot in slots if slot.task is None]
    return {"id_slot": unused[0]} if unused else None
