"""Gives a request what the model has seen before: the same handover and the same edits."""

from dataclasses import replace

from ..dialects.values import Json
from ..store.events import EventKind
from ..store.revisions import Revision, RevisionKind
from ..watchdog.cache.system_prompt import SteadyPrompt
from ..watchdog.handover.handover import basis_of, cleared_but_for_the_pins, is_outdated, rewritten, with_only_the_pins
from ..watchdog.history.history import History
from ..watchdog.opening.shrink import with_descriptions
from ..watchdog.recall.recall import with_recalls
from .draft import Draft, Request
from .recognise import find, history_of, read_transcript
from .revise import commit, new_revision, store_edits
from .service import Service
from .turn import Attempt


def replay(attempt: Attempt) -> Attempt:
    """Start from the request as it came, and take up all that is stored for its branch."""
    turn = attempt.turn
    stores_edits = turn.occasion.stores_edits
    stored = turn.conversation_now()
    revision = turn.store.revisions.current_on(stored.id, turn.unedited.branch)
    history = turn.store.edits.replay(stored.id, turn.unedited, becomes_current=stores_edits)
    extra_mends = attempt.tried_mends[-1] if attempt.tried_mends else stored.extra_mends
    attempt = replace(
        attempt,
        conversation=replace(stored, revision=revision, serving=attempt.conversation.serving),
        draft=replace(turn.draft, extra_mends=extra_mends, takes_attachments=attempt.server.takes_attachments),
        history=replace(history, pins=turn.store.pins.of(stored.id)),
        sibling_branches=tuple(turn.store.traces.sibling_branches(stored, turn.unedited.branch)),
    )

    if stores_edits and revision != stored.revision:
        turn.store.revisions.point_to(stored.id, revision)
        _tell_of_another_branch(attempt, left=stored.revision)
    if stores_edits and turn.agents_compaction and not attempt.setbacks:
        attempt = _after_the_agents_compaction(attempt, turn.agents_compaction)
    if stores_edits and stored.pending == "clear":
        return _cleared(attempt)
    return _with_the_handover_up_to_date(attempt)


def _tell_of_another_branch(attempt: Attempt, left: str | None) -> None:
    turn = attempt.turn
    if turn.agents_compaction or attempt.history.has_an_echoed_handover:
        return
    before = turn.store.revisions.lineage(turn.conversation_id, left)
    now = turn.store.revisions.lineage(turn.conversation_id, attempt.conversation.revision)
    if lost := _newest_change(before, not_in=now):
        cause = "the agent no longer sends the turns that it was made from, as after a rewind"
        turn.journal.notice(EventKind.BRANCH, f"{_named(lost)} no longer applies: {cause}.")
    if regained := _newest_change(now, not_in=before):
        turn.journal.log(EventKind.BRANCH, f"{_named(regained)} applies here.")


def _newest_change(lineage: list[Revision], not_in: list[Revision]) -> Revision | None:
    for revision in lineage:
        if revision in not_in:
            break
        if revision.kind in (RevisionKind.COMPACTION, RevisionKind.CLEAR) and not revision.is_undone:
            return revision
    return None


def _named(revision: Revision) -> str:
    return f"The {revision.kind} of turn {revision.turn}" if revision.turn else f"The inherited {revision.kind}"


def _after_the_agents_compaction(attempt: Attempt, what_happened: str) -> Attempt:
    history = attempt.history
    if history.start == 0 and (history.pins or history.handover) and not history.has_an_echoed_handover:
        history = with_only_the_pins(history)
    pins = " lcs put your pins before it." if history.pins and history is not attempt.history else ""
    event = attempt.turn.journal.event(EventKind.AGENTS_COMPACTION, what_happened + pins)
    revision = replace(new_revision(attempt, RevisionKind.AGENTS_COMPACTION), anchor=history.branch.newest_tip)
    return commit(attempt, revision, event, history)


def _cleared(attempt: Attempt) -> Attempt:
    turn = attempt.turn
    rearmed = "" if attempt.conversation.watchdog == "off" else ", and rearmed automatic compaction"
    event = turn.journal.event(EventKind.CLEAR, f"Cleared the history before your last message{rearmed}.")
    attempt = commit(
        attempt, new_revision(attempt, RevisionKind.CLEAR), event, cleared_but_for_the_pins(attempt.history)
    )
    turn.store.command_done(turn.conversation_id, "clear")
    turn.journal.say(event.text)
    return attempt


def _with_the_handover_up_to_date(attempt: Attempt) -> Attempt:
    turn = attempt.turn
    history = attempt.history
    if history.handover and not history.handover.basis:  # formats 1 and 2 did not store it
        history = replace(history, handover=replace(history.handover, basis=basis_of(history)))
    elif is_outdated(history):
        history = rewritten(history, attempt.window.handover_bytes)
        text = "Wrote the handover again, as the agent changed the words or rules behind it."
        turn.journal.log(EventKind.HANDOVER, text)
    if history.handover and history is not attempt.history and turn.occasion.stores_edits:
        turn.store.edits.rewrite(turn.conversation_id, history.handover)
    return replace(attempt, history=history)


def answer_recalls(attempt: Attempt) -> Attempt:
    """A slim tool's first result also brings its full description."""
    if not attempt.turn.occasion.stores_edits:
        return attempt
    draft = attempt.draft
    history = with_recalls(attempt.history, attempt.window, draft.prompt.system, draft.descriptions)
    return store_edits(attempt, with_descriptions(history, draft.descriptions))


def as_the_model_gets_it(service: Service, request: Request) -> Json:
    """Give the body with the edits that are known for it, for a route that only counts. Raises one of MALFORMED."""
    draft = Draft.of(request)
    draft = draft.with_system(draft.prompt.system)
    transcript = read_transcript(service.store, draft.prompt)
    if not (found := find(service, draft, transcript)):
        return draft.finished(History(transcript))[0]

    conversation = found.conversation
    draft = replace(draft, extra_mends=conversation.extra_mends)
    history = service.store.edits.replay(conversation.id, history_of(service.store, conversation.id, transcript))
    steady = service.store.steady.system_prompt(conversation.id, history.branch)
    if steady and steady.model_and_tools == SteadyPrompt.of(draft.prompt).model_and_tools:
        draft = draft.with_tools(steady.tool_forms)
    is_held = steady and steady.current == draft.prompt.system and not service.settings.no_steady_prompt
    if steady and is_held and (notes := steady.notes_in(transcript)):
        return draft.with_system(steady.forwarded).finished(replace(history, notes=notes))[0]
    return draft.finished(history)[0]
