"""Gives a request what the model has seen before: the same system prompt, the same handover and the same edits."""

from dataclasses import replace

from ..dialects.values import Json
from ..watchdog.branch import Branch
from ..watchdog.handover import basis_of, is_outdated, rewritten
from ..watchdog.history import History
from ..watchdog.recall import with_recalls
from ..watchdog.transcript import Transcript
from .draft import Draft, Request
from .identify import find
from .occasion import Occasion
from .service import Service
from .steady import steady_the_system_prompt
from .turn import Turn


def replay(turn: Turn) -> None:
    """Take up the stored edits, and a clear that the user has asked for; and answer any recall."""
    journal, store, conversation = turn.journal, turn.service.store, turn.journal.conversation
    is_a_turn, transcript = turn.occasion is not Occasion.SIDE, turn.history.transcript
    history = store.edits.replay(conversation.id, transcript, is_a_turn=is_a_turn)
    branch = Branch(transcript)
    turn.history = replace(history, pins=store.pins.on(conversation.id, branch))
    journal.other_tips = store.traces.other_tips(conversation, branch)
    if history.handover and not history.handover.basis:  # an earlier release wrote it
        _rewrite(turn, replace(turn.history, handover=replace(history.handover, basis=basis_of(history))))
    if conversation.pending == "clear" and is_a_turn:
        turn.go_on_with(turn.history.cleared())
        store.command_done(conversation.id, "clear")
        rearmed = "" if conversation.watchdog == "off" else ", and rearmed automatic compaction"
        journal.notice("clear", f"Cleared the history before your last message{rearmed}.")
    elif is_outdated(turn.history):
        _rewrite(turn, rewritten(turn.history, journal.window.handover_bytes))
        journal.log("handover", "Wrote the handover again, as the agent changed the words or rules behind it.")
    steady_the_system_prompt(turn)
    if is_a_turn:
        turn.go_on_with(with_recalls(turn.history, journal.window, turn.draft.prompt.system))


def _rewrite(turn: Turn, history: History) -> None:
    if history.handover and turn.occasion is not Occasion.SIDE:
        turn.service.store.edits.rewrite(turn.journal.conversation.id, history.handover)
    turn.history = history


def as_the_model_gets_it(service: Service, request: Request) -> Json:
    """The body with the edits that are known for it, for a route that only counts. Raises one of MALFORMED."""
    draft = Draft.of(request)
    transcript = Transcript.of(draft.prompt)
    found = find(service, draft, transcript)
    history = service.store.edits.replay(found[0].id, transcript) if found else History(transcript)
    draft = replace(draft, extra_mends=found[0].extra_mends) if found else draft
    is_steady = not service.settings.no_steady_prompt
    stored = service.store.steady.system_prompt(found[0].id, transcript) if found and is_steady else None
    if stored and stored.current == draft.prompt.system and (notes := stored.notes_in(transcript)):
        return draft.with_system(stored.forwarded).finished(replace(history, notes=notes))[0]
    return draft.with_system(draft.prompt.system).finished(history)[0]
