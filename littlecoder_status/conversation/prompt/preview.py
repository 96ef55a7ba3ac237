"""A request as the model would get it, worked out from the store alone."""

from dataclasses import replace

from ...dialects.values import Json
from ...watchdog.cache.system_prompt import SteadyPrompt
from ...watchdog.history.history import History
from ...watchdog.history.pins import with_the_pins
from ..draft import Draft, Request
from ..identify.recognise import find, history_of, read_transcript
from ..service import Service


def preview(service: Service, request: Request) -> Json:
    """Return the body with the edits that are stored for it. Raise one of MALFORMED for an unknown shape."""
    store = service.store
    draft = Draft.of(request)
    draft = draft.with_system(draft.prompt.system)
    transcript = read_transcript(store, draft.prompt)
    if not (found := find(service, draft, transcript)):
        return draft.finished(History(transcript))[0]

    conversation = found.conversation
    draft = replace(draft, extra_mends=conversation.extra_mends)
    history = history_of(store, conversation.id, transcript)
    revision = store.revisions.current_on(conversation.id, history.branch)
    conversation = replace(conversation, revision=revision)
    history = store.edits.replay(conversation, history)
    history = replace(history, pins=store.pins.of(conversation.id), pin_notes=store.pin_notes.of(conversation, history))
    history = with_the_pins(history)
    steady = store.steady.system_prompt(conversation.id, history.branch)
    if steady and not service.settings.no_steady_prompt:
        draft = draft.with_tools_in_order(steady.tool_order)
    if steady and steady.model_and_tools == SteadyPrompt.of(draft.prompt).model_and_tools:
        draft = draft.with_tools(steady.tool_forms)
    is_held = steady and steady.current == draft.prompt.system and not service.settings.no_steady_prompt
    if steady and is_held and (notes := steady.notes_in(transcript)):
        return draft.with_system(steady.forwarded).finished(replace(history, notes=notes))[0]
    return draft.finished(history)[0]
