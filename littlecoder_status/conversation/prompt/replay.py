"""Gives a request what the model has seen before: the same handover and the same edits."""

from dataclasses import replace

from ...store.events import EventKind
from ...store.revisions import Revision, RevisionKind
from ...watchdog.handover.handover import basis_of, is_outdated, rewritten, without_a_record
from ...watchdog.opening.shrink import with_descriptions
from ...watchdog.recall.recall import with_recalls
from ..scope import Scope
from ..turn import Attempt
from .revise import commit, new_revision, store_edits


def replay(scope: Scope, attempt: Attempt) -> Attempt:
    """Start from the request as it came, and take up all that is stored for its branch."""
    turn = attempt.turn
    store = scope.store
    stored = scope.conversation(turn)
    revision = store.revisions.current_on(stored.id, turn.unedited.branch)
    conversation = replace(stored, revision=revision, serving=attempt.conversation.serving)
    extra_mends = attempt.tried_mends[-1] if attempt.tried_mends else stored.extra_mends
    attempt = replace(
        attempt,
        conversation=conversation,
        draft=replace(turn.draft, extra_mends=extra_mends, takes_attachments=attempt.server.takes_attachments),
        history=replace(store.edits.replay(conversation, turn.unedited), pins=store.pins.of(stored.id)),
        sibling_branches=tuple(store.traces.sibling_branches(stored, turn.unedited.branch)),
    )

    if revision != stored.revision:
        store.revisions.point_to(stored.id, revision)
        _tell_of_another_branch(scope, attempt, left=stored.revision)
    if turn.agents_compaction and not attempt.setbacks:
        attempt = _after_the_agents_compaction(scope, attempt, turn.agents_compaction)
    if stored.pending == "clear" and not scope.occasion.is_side:
        return _cleared(scope, attempt)
    return _with_the_handover_up_to_date(scope, attempt)


def _tell_of_another_branch(scope: Scope, attempt: Attempt, left: str | None) -> None:
    if attempt.turn.agents_compaction or attempt.history.has_an_echoed_handover:
        return
    before = scope.store.revisions.lineage(scope.conversation_id, left)
    now = scope.store.revisions.lineage(scope.conversation_id, attempt.conversation.revision)
    if lost := _newest_change(before, not_in=now):
        cause = "the agent no longer sends the turns that it was made from, as after a rewind"
        scope.changes.notice(EventKind.BRANCH, f"{_named(lost)} no longer applies: {cause}.")
    if regained := _newest_change(now, not_in=before):
        scope.changes.log(EventKind.BRANCH, f"{_named(regained)} applies here.")


def _newest_change(lineage: list[Revision], not_in: list[Revision]) -> Revision | None:
    for revision in lineage:
        if revision in not_in:
            break
        if revision.kind in (RevisionKind.COMPACTION, RevisionKind.CLEAR) and not revision.is_undone:
            return revision
    return None


def _named(revision: Revision) -> str:
    return f"The {revision.kind} of turn {revision.turn}" if revision.turn else f"The inherited {revision.kind}"


def _after_the_agents_compaction(scope: Scope, attempt: Attempt, what_happened: str) -> Attempt:
    history = attempt.history
    if history.start == 0 and history.handover:
        history = without_a_record(history)
    event = scope.journal.event(EventKind.AGENTS_COMPACTION, what_happened)
    revision = replace(new_revision(attempt, RevisionKind.AGENTS_COMPACTION), anchor=history.branch.newest_tip)
    return commit(scope, attempt, revision, event, history)


def _cleared(scope: Scope, attempt: Attempt) -> Attempt:
    rearmed = "" if attempt.conversation.watchdog == "off" else ", and rearmed automatic compaction"
    event = scope.journal.event(EventKind.CLEAR, f"Cleared the history before your last message{rearmed}.")
    attempt = commit(scope, attempt, new_revision(attempt, RevisionKind.CLEAR), event, attempt.history.cleared())
    scope.store.command_done(scope.conversation_id, "clear")
    scope.journal.say(event.text)
    return attempt


def _with_the_handover_up_to_date(scope: Scope, attempt: Attempt) -> Attempt:
    history = attempt.history
    stored = history.handover
    if stored and not stored.basis:  # a clear has none, nor does a handover of the first two formats
        history = replace(history, handover=replace(stored, basis=basis_of(history)))
    elif is_outdated(history):
        history = rewritten(history, attempt.window.handover_bytes)
        text = "Wrote the handover again, as the agent changed the words or rules behind it."
        scope.changes.log(EventKind.HANDOVER, text)
    if stored and history.handover and history is not attempt.history:
        scope.store.edits.rewrite(scope.conversation_id, stored, history.handover)
    return replace(attempt, history=history)


def answer_recalls(scope: Scope, attempt: Attempt) -> Attempt:
    """Give the model the hidden text that it asks for, and a slim tool's description with that tool's first result."""
    draft = attempt.draft
    history = with_recalls(attempt.history, attempt.window, draft.prompt.system, draft.descriptions)
    return store_edits(scope, attempt, with_descriptions(history, draft.descriptions))
