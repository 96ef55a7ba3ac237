"""Revisions: the record of each change to what the model has already read.

A revision owns the handover, the edits and the system prompt that came with it. The current one decides which handover
is in use. Commands see no request, so the conversation points to the one that was current for its latest.
"""

import json
import secrets
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..watchdog.ladder.need import Method
from ..watchdog.transcript.branch import Branch, mark_in
from . import rows
from .database import Connection, NewRow, Statement, insert_for, update
from .events import Event
from .records import Conversation

_NEWEST = "(SELECT id FROM revisions WHERE conversation = ?1 ORDER BY rowid DESC LIMIT 1)"


class RevisionKind(StrEnum):
    """The kinds of revision. The values are stored, so they never change."""

    COMPACTION = "compaction"
    CLEAR = "clear"
    CORRECTION = "correction"
    UNDO = "undo"
    AGENTS_COMPACTION = "agent"


@dataclass(frozen=True)
class Revision:
    kind: RevisionKind
    parent: str | None
    """The revision that was current when this one was decided on."""
    anchor: str
    """The revision applies to each branch that contains this anchor."""
    turn: int
    """The number of the first turn that has the change."""
    sibling_branches: Sequence[str] = ()
    """The branches that had forked at the anchor before, and that the revision must not apply to."""
    method: Method | None = None
    reason: str = ""
    before: int | None = None
    after: int | None = None
    """The prompt's size in tokens before and after, where it is known."""
    is_undone: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(6))

    @property
    def freed(self) -> int:
        return (self.before or 0) - (self.after or 0)

    def followed_by(
        self, kind: RevisionKind, turn: int, *, before: int | None = None, after: int | None = None
    ) -> "Revision":
        """Return a command's revision. A command sees no request, so it takes its parent's branch."""
        return Revision(kind, self.id, self.anchor, turn, self.sibling_branches, before=before, after=after)


class Superseded(Exception):
    """A write was refused, because another revision came first."""


class Revisions:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def of(self, conversation: str) -> list[Revision]:
        """Return the revisions of all branches, oldest first."""
        query = "SELECT * FROM revisions WHERE conversation = ? ORDER BY rowid"
        return [_revision(row) for row in self._read(query, (conversation,))]

    def current_on(self, conversation: str, branch: Branch) -> str | None:
        """Return the id of the revision that is furthest along the branch. Of equal ones, it is the newest."""
        query = "SELECT id, parent, anchor, not_for FROM revisions WHERE conversation = ? ORDER BY rowid DESC"
        stored = self._read(query, (conversation,))
        parents = {row["id"]: row["parent"] for row in stored}
        query = "SELECT revision, anchor, not_for FROM handovers WHERE conversation = ? ORDER BY rowid"
        handovers = {row["revision"]: row for row in self._read(query, (conversation,))} if stored else {}

        applying = [row for row in stored if applies(row, branch)]
        for row in sorted(applying, key=lambda row: -branch.transcript.index_of(mark_in(row["anchor"]))):
            owner = row["id"]
            while owner and owner not in handovers:
                owner = parents.get(owner)
            if not owner or applies(handovers[owner], branch):  # the agent may have left that handover's turns out
                return str(row["id"])
        return None

    def lineage(self, conversation: str, newest: str | None) -> list[Revision]:
        """Return that revision, its parent, and so on."""
        by_id = {revision.id: revision for revision in self.of(conversation)} if newest else {}
        lineage = []
        while newest and (revision := by_id.get(newest)):
            lineage.append(revision)
            newest = revision.parent
        return lineage

    def is_unsent(self, conversation: Conversation) -> bool:
        """Return whether the server has yet to get a prompt of the conversation's revision."""
        query = "SELECT 1 FROM revisions WHERE conversation = ? AND id = ? AND turn > ? AND sent IS NULL"
        return bool(self._read(query, (conversation.id, conversation.revision, conversation.turns)))

    def mark_as_sent(self, conversation: Conversation) -> None:
        query = "UPDATE revisions SET sent = 1 WHERE conversation = ? AND id = ?"
        self._write((query, [conversation.id, conversation.revision]))

    def point_to(self, conversation: str, revision: str | None) -> None:
        self._write(update(conversation, {"revision": revision}))

    def commit(
        self,
        conversation: str,
        revision: Revision,
        event: Event,
        owned: Sequence[NewRow] = (),
        *,
        also: Sequence[Statement] = (),
        branch: Branch | None = None,
    ) -> None:
        """Store a revision with its line in the log and the rows that it owns, all or nothing.

        A revision that is committed again gets the new rows too. Raise Superseded if its parent is no longer
        current: on `branch`, or without one, on the branch of the latest request.
        """
        found = self._read(f"SELECT revision, {_NEWEST} FROM conversations WHERE id = ?1", (conversation,))
        if not found:
            return  # it has been forgotten meanwhile
        current, newest = found[0]
        if branch:
            current = self.current_on(conversation, branch)
        if current not in (revision.parent, revision.id):
            raise Superseded
        is_new = current != revision.id

        statements = (_inserted if is_new else _updated)(conversation, revision, event)
        for table, row in owned:
            statements.append(insert_for(conversation, table, row | {"revision": revision.id}))
        changes: rows.Columns = {"revision": revision.id}
        if revision.kind is not RevisionKind.CORRECTION:
            changes |= {"context_tokens": None, "contents": None}
        compactions = int(is_new and revision.kind is RevisionKind.COMPACTION)
        statements.append(update(conversation, changes, {"compactions": compactions}))

        # Another process may have committed one since the check above.
        if not self._write(*statements, *also, only_if=(f"SELECT {_NEWEST} IS ?2", [conversation, newest])):
            raise Superseded

    def undo(self, conversation: str, undone: Revision, undo: Revision, event: Event) -> None:
        """Delete all that the compaction `undone` owns. `undo` is the record of that."""
        names = [conversation, undone.id]
        statements: list[Statement] = [("UPDATE revisions SET undone = 1 WHERE conversation = ? AND id = ?", names)]
        for table in ("handovers", "message_edits", "system_prompts"):
            statements.append((f"DELETE FROM {table} WHERE conversation = ? AND revision = ?", names))
        self.commit(conversation, undo, event, also=statements)


def _inserted(conversation: str, revision: Revision, event: Event) -> list[Statement]:
    return [
        insert_for(conversation, *revision_row(revision)),
        insert_for(conversation, "events", rows.of_event(event) | {"revision": revision.id}),
    ]


def _updated(conversation: str, revision: Revision, event: Event) -> list[Statement]:
    outcome = "UPDATE revisions SET method = ?, tokens_after = ? WHERE conversation = ? AND id = ?"
    line = "UPDATE events SET text = ?, tokens = ? WHERE conversation = ? AND revision = ?"
    return [
        (outcome, [revision.method, revision.after, conversation, revision.id]),
        (line, [event.text, event.tokens, conversation, revision.id]),
    ]


def applies(row: sqlite3.Row | rows.Columns, branch: Branch) -> bool:
    """Return whether a stored row that has an anchor is for this branch."""
    if not branch.contains(row["anchor"]):
        return False
    excluded = dict(row).get("not_for")
    return not excluded or branch.tip(mark_in(row["anchor"])) not in json.loads(excluded)


def not_for(sibling_branches: Sequence[str]) -> rows.Columns:
    return {"not_for": json.dumps(sibling_branches) if sibling_branches else None}


def revision_row(revision: Revision) -> NewRow:
    columns = not_for(revision.sibling_branches) | {
        "id": revision.id,
        "parent": revision.parent,
        "kind": revision.kind,
        "anchor": revision.anchor,
        "turn": revision.turn,
        "method": revision.method,
        "reason": revision.reason,
        "tokens_before": revision.before,
        "tokens_after": revision.after,
    }
    return NewRow("revisions", columns)


def _revision(row: sqlite3.Row) -> Revision:
    return Revision(
        id=row["id"],
        parent=row["parent"],
        kind=RevisionKind(row["kind"]),
        anchor=row["anchor"],
        turn=row["turn"],
        sibling_branches=json.loads(row["not_for"] or "[]"),
        method=row["method"],
        reason=row["reason"] or "",
        before=row["tokens_before"],
        after=row["tokens_after"],
        is_undone=bool(row["undone"]),
    )
