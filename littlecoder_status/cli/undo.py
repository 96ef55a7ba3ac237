"""`lcs compact --undo`."""

import time

import click

from ..status import COMPACTING, activity_of
from ..store import Store
from ..store.events import Event, EventKind
from ..store.records import Conversation
from ..store.revisions import Revision, RevisionKind, Superseded
from ..watchdog.window import Window
from .common import refuse_if_cleared, refuse_if_rewound


def undo_compaction(store: Store, conversation: Conversation, name: str | None) -> str:
    """Cancel a pending compaction or undo the latest one, and return the message for the user."""
    if activity_of(conversation) == COMPACTING:
        raise click.ClickException("A compaction is under way. Take it back when it has ended.")
    if conversation.pending == "compact":
        store.command_done(conversation.id, "compact")
        return f'Cancelled the pending compaction of "{conversation.title}".'
    refuse_if_rewound(name)
    refuse_if_cleared(conversation)
    lineage = store.revisions.lineage(conversation.id, conversation.revision)
    compaction = _latest_compaction(lineage)
    if not (compaction and compaction.before and compaction.after is not None and conversation.serving.n_ctx):
        raise click.ClickException(f'"{conversation.title}" has no compaction that can be taken back.')

    responses = store.responses(conversation.id)
    window = Window(conversation.serving.n_ctx, responses[-1].compact_at if responses else None)
    size_now = _size_now(conversation, lineage)
    size = size_now + compaction.before - compaction.after
    share = f"about {window.percent(size)} of the window"
    if size > window.limit:
        remedy = "Correct the summary with `lcs summary --edit`, or keep a text with `lcs pin`."
        raise click.ClickException(f"Without it the history would take {share}, and not fit. {remedy}")

    turn = conversation.turns + 1
    undo = lineage[0].followed_by(RevisionKind.UNDO, turn, before=size_now, after=size)
    event = Event(turn, EventKind.UNDO, "Took back the last compaction, as you asked.", at=time.time())
    try:
        store.revisions.undo(conversation.id, compaction, undo, event)
    except Superseded:
        raise click.ClickException("The prompt has just changed. Look at `lcs log`, and try again.") from None
    again = " That is past the threshold, so its next request compacts it anew." if size >= window.threshold else ""
    return f'Took back the last compaction of "{conversation.title}". It takes {share} again.{again}'


def _latest_compaction(lineage: list[Revision]) -> Revision | None:
    """Return the latest compaction that is not undone. The search stops at a clear or the agent's own compaction."""
    for revision in lineage:
        if revision.kind in (RevisionKind.CLEAR, RevisionKind.AGENTS_COMPACTION):
            return None
        if revision.kind is RevisionKind.COMPACTION and not revision.is_undone:
            return revision
    return None


def _size_now(conversation: Conversation, lineage: list[Revision]) -> int:
    """Return the context's size in tokens: as the server measured it, unless a revision has changed it since."""
    if conversation.last_turn.context_tokens is not None:
        return conversation.last_turn.context_tokens
    return next(revision.after for revision in lineage if revision.after is not None)
