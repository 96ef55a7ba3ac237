"""Stores each change to a prompt before it is used, and tells the user of it.

A change to what the model has already read is a revision. A change to what is new, such as the cut of an output, is
only an edit.
"""

from collections.abc import Sequence
from dataclasses import replace

from ...store.database import NewRow
from ...store.edits import new_rows
from ...store.events import Event, EventKind
from ...store.revisions import Revision, RevisionKind
from ...store.steady import system_prompt_row
from ...text import excerpt, tokens
from ...upstream import Refusal
from ...watchdog.history.history import Edit, History
from ...watchdog.history.steps import call_of_output
from ...watchdog.ladder.ladder import Change
from ...watchdog.ladder.need import Method
from ...watchdog.transcript.calls import label
from ...watchdog.window import Window
from ..draft import Draft
from ..scope import Scope
from ..turn import Attempt
from .opening import adopted, agents_draft, anchor_of_an_opening, with_draft

_METHODS: dict[Method, str] = {
    "loop": "by hiding repeated calls",
    "summary": "with a summary",
    "reasoning": "by shortening old reasoning",
    "fold": "by folding finished tasks into their answers",
    "drop": "by dropping old outputs",
    "digest": "without a new summary",
    "shorten": "by shortening what was large in it",
}


class TooLate(Refusal):
    """Work between two requests has ended after another proxy served the conversation."""


def new_revision(attempt: Attempt, kind: RevisionKind) -> Revision:
    anchor = attempt.history.newest_anchor
    return Revision(kind, attempt.conversation.revision, anchor, attempt.number, attempt.sibling_branches)


def compact(
    scope: Scope, attempt: Attempt, change: Change, draft: Draft, reason: str, *, is_estimated: bool
) -> Attempt:
    """Take up one step of a compaction, and the opening in `draft`. All steps of one attempt are one revision."""
    if begun := attempt.fitted.compaction:
        revision = replace(begun, after=change.after, method=change.method if begun.method == "loop" else begun.method)
    else:
        revision = new_revision(attempt, RevisionKind.COMPACTION)
        revision = replace(revision, method=change.method, reason=reason, before=change.before, after=change.after)
    attempt = replace(attempt, fitted=replace(attempt.fitted, compaction=revision, is_estimated=is_estimated))

    adopts = bool(attempt.history.notes) or attempt.draft.prompt.system != attempt.turn.draft.prompt.system
    opening = (
        [_opening_row(scope, attempt, draft, revision.anchor)]
        if adopts or draft.tool_forms != attempt.draft.tool_forms
        else []
    )
    event = scope.changes.event(EventKind.COMPACTION, describe_compaction(attempt), revision.freed)
    attempt = commit(scope, attempt, revision, event, change.history, opening)
    if adopts:
        scope.changes.log(EventKind.SYSTEM_PROMPT, "Took up the agent's current system prompt, with the compaction.")
    return with_draft(attempt, draft)


def remove_the_notes(scope: Scope, attempt: Attempt) -> Attempt:
    """Give the model the agent's current system prompt in the place of the notes, for which there is no room."""
    draft = agents_draft(attempt).with_tools(attempt.draft.tool_forms)
    scope.store.edits.add(scope.conversation_id, [_opening_row(scope, attempt, draft, anchor_of_an_opening(attempt))])
    scope.changes.log(EventKind.SYSTEM_PROMPT, "Took up the agent's current system prompt: the notes did not fit.")
    return with_draft(replace(attempt, history=replace(attempt.history, notes={})), draft)


def _opening_row(scope: Scope, attempt: Attempt, draft: Draft, anchor: str) -> NewRow:
    return system_prompt_row(anchor, adopted(scope, attempt, draft.tool_forms))


def describe_compaction(attempt: Attempt) -> str:
    revision = attempt.fitted.compaction
    assert revision and revision.method
    return f"Compacted the history {shares_of(attempt)}, {_METHODS[revision.method]}: {revision.reason}."


def shares_of(attempt: Attempt) -> str:
    """Return how much of the window the prompt took before its compaction, and takes after it."""
    revision = attempt.fitted.compaction
    assert revision and revision.before is not None and revision.after is not None
    before = share(attempt.window, revision.before, is_estimated=attempt.fitted.is_estimated)
    after = share(attempt.window, revision.after, is_estimated=attempt.fitted.is_estimated)
    return f"from {before} to {after} of the window"


def share(window: Window, count: int, *, is_estimated: bool) -> str:
    return f"an estimated {window.percent(count)}" if is_estimated else window.percent(count)


def commit(
    scope: Scope, attempt: Attempt, revision: Revision, event: Event, history: History, also: Sequence[NewRow] = ()
) -> Attempt:
    """Make this history the conversation's, as a revision. Raise Superseded if another revision came first."""
    _check_that_it_is_in_time(scope, attempt)
    owned = [*_rows_of(attempt, history), *also]
    scope.store.revisions.commit(scope.conversation_id, revision, event, owned, branch=history.branch)
    _tell_of_the_edits(scope, attempt, history)
    return replace(attempt, conversation=replace(attempt.conversation, revision=revision.id), history=history)


def store_edits(scope: Scope, attempt: Attempt, history: History) -> Attempt:
    """Take up a history that differs only in messages which the model has not read yet."""
    if history is not attempt.history:
        _check_that_it_is_in_time(scope, attempt)
        scope.store.edits.add(scope.conversation_id, _rows_of(attempt, history))
        _tell_of_the_edits(scope, attempt, history)
    return replace(attempt, history=history)


def _check_that_it_is_in_time(scope: Scope, attempt: Attempt) -> None:
    if not scope.occasion.is_a_request and scope.conversation(attempt.turn).visit.run != scope.service.run:
        raise TooLate("Another lcs has served this conversation meanwhile.")


def _rows_of(attempt: Attempt, history: History) -> list[NewRow]:
    handover = history.handover if history.handover != attempt.history.handover else None
    edits = [edit for _, edit in history.edits_since(attempt.history)]
    return new_rows(attempt.number, handover, edits, attempt.sibling_branches)


def _tell_of_the_edits(scope: Scope, attempt: Attempt, history: History) -> None:
    newest_edits = dict(history.edits_since(attempt.history))
    cuts = [at for at, edit in newest_edits.items() if edit.kind == "cut" and not attempt.history.is_edited(at, "cut")]
    if cuts:
        scope.store.edits.count_cuts(scope.conversation_id, len(cuts))
    for at, edit in newest_edits.items():
        if told := _notice_of(edit, history, at):
            (scope.changes.log if edit.kind in ("description", "clock") else scope.changes.notice)(*told)


def _notice_of(edit: Edit, history: History, at: int) -> tuple[EventKind, str] | None:
    if edit.kind in ("drop", "reasoning", "alarm", "hint", "repeat"):
        return None  # a compaction is told of as a whole, and so are a loop and a rescue
    if edit.kind == "clock":
        return EventKind.CLOCK, "Told the model the time, since the clock in its prompt had fallen far behind."
    message = history.messages[at]
    call = call_of_output(history.transcript, at)
    name = excerpt(label(call, history.transcript.profile), 100) if call else "a tool"
    sizes = f"from {tokens(message.size)} bytes to {tokens(history.shown(at).size)}"
    if edit.kind == "cut":
        return EventKind.CUT, f"Cut the result of {name} {sizes}: the request did not fit the window."
    if edit.kind == "description":
        tool = excerpt(call.name, 60) if call else name
        return EventKind.TOOLS, f"Gave the model the full description of {tool}, with its result."
    if edit.kind == "recall":
        where = f"as the result of {name}" if call else "with your question, for a name that was out of view"
        return EventKind.RECALL, f"Recalled hidden text for the model, {where}."
    if history.shown(at).size >= message.size:
        return None  # it only got the note on a shortened reply
    whose = {"words": "your message", "reply": "a reply of the model's", "output": f"the result of {name}"}
    what = whose.get(history.transcript.kind(at), "the agent's instructions")
    return EventKind.SHORTENING, f"Shortened {what} {sizes}, keeping both ends: the request did not fit the window."
