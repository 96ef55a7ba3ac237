"""A revision is the record of one change to what the model has already read.

It owns the handover, the edits and the system prompt that came with it. The conversation points to its current one.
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

_COUNT = "(SELECT count(*) FROM revisions WHERE conversation = ?1)"


class RevisionKind(StrEnum):
    """The values are stored, so they never change."""

    COMPACTION = "compaction"
    CLEAR = "clear"
    CORRECTION = "correction"
    UNDO = "undo"
    AGENTS_COMPACTION = "agent"


@dataclass(frozen=True)
class Revision:
    kind: RevisionKind
    parent: str | None
    """This is the revision that was current when this one was decided on."""
    anchor: str
    """The revision applies to each branch that contains this anchor."""
    turn: int
    """This is the number of the first turn that has the change."""
    sibling_branches: Sequence[str] = ()
    """These branches had forked at the anchor before. The revision must not apply to them."""
    method: Method | None = None
    reason: str = ""
    before: int | None = None
    after: int | None = None
    """These two are the prompt's size in tokens, where it is known."""
    is_undone: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(6))

    def followed_by(
        self, kind: RevisionKind, turn: int, *, before: int | None = None, after: int | None = None
    ) -> "Revision":
        """Give a command's revision. A command sees no request, so it takes its parent's branch."""
        return Revision(kind, self.id, self.anchor, turn, self.sibling_branches, before=before, after=after)


class Superseded(Exception):
    """A write was refused, because another revision came first."""


class Revisions:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def of(self, conversation: str) -> list[Revision]:
        """They come oldest first, from all branches."""
        query = "SELECT * FROM revisions WHERE conversation = ? ORDER BY rowid"
        return [_revision(row) for row in self._read(query, (conversation,))]

    def current_on(self, conversation: str, branch: Branch) -> str | None:
        """Give the id of the newest revision that applies to the branch."""
        query = "SELECT id, anchor, not_for FROM revisions WHERE conversation = ? ORDER BY rowid DESC"
        return next((row["id"] for row in self._read(query, (conversation,)) if applies(row, branch)), None)

    def lineage(self, conversation: str, newest: str | None) -> list[Revision]:
        """Give that revision, its parent, and so on."""
        by_id = {revision.id: revision for revision in self.of(conversation)} if newest else {}
        lineage = []
        while newest and (revision := by_id.get(newest)):
            lineage.append(revision)
            newest = revision.parent
        return lineage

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

        A revision that is committed again gets the new rows too. It raises Superseded if its parent is no longer
        current: on `branch`, or without one, on the branch of the latest request.
        """
        found = self._read(f"SELECT revision, {_COUNT} FROM conversations WHERE id = ?1", (conversation,))
        if not found:
            return  # it has been forgotten meanwhile
        current, count = found[0]
        if branch:
            current = self.current_on(conversation, branch)
        if current not in (revision.parent, revision.id):
            raise Superseded
        is_new = current != revision.id

        statements = (_inserted if is_new else _updated)(conversation, revision, event)
        for table, row in owned:
            if table == "handovers":
                statements.append(("UPDATE handovers SET in_use = 0 WHERE conversation = ?", [conversation]))
            statements.append(insert_for(conversation, table, row | {"revision": revision.id}))
        changes: rows.Columns = {"revision": revision.id}
        if revision.kind is not RevisionKind.CORRECTION:
            changes |= {"context_tokens": None, "contents": None}
        compactions = int(is_new and revision.kind is RevisionKind.COMPACTION)
        statements.append(update(conversation, changes, {"compactions": compactions}))

        # Another process may have committed one since the check above.
        self._write(*statements, *also, only_if=(f"SELECT {_COUNT} = ?2", [conversation, count]))
        if not self._read("SELECT 1 FROM revisions WHERE conversation = ? AND id = ?", (conversation, revision.id)):
            raise Superseded

    def undo(self, conversation: str, undone: Revision, undo: Revision, event: Event) -> None:
        """Delete all that the compaction `undone` owns. `undo` is the record of that."""
        names = [conversation, undone.id]
        statements: list[Statement] = [("UPDATE revisions SET undone = 1 WHERE conversation = ? AND id = ?", names)]
        for table in ("handovers", "message_edits", "system_prompts"):
            statements.append((f"DELETE FROM {table} WHERE conversation = ? AND revision = ?", names))

        earlier = json.dumps([revision.id for revision in self.lineage(conversation, undone.parent)])
        in_use = "SELECT 1 FROM handovers WHERE conversation = ?1 AND in_use"
        previous = """SELECT max(rowid) FROM handovers WHERE conversation = ?1
            AND (revision IS NULL OR revision IN (SELECT value FROM json_each(?2)))"""
        query = f"UPDATE handovers SET in_use = 1 WHERE rowid = ({previous}) AND NOT EXISTS ({in_use})"
        self.commit(conversation, undo, event, also=[*statements, (query, [conversation, earlier])])


def _inserted(conversation: str, revision: Revision, event: Event) -> list[Statement]:
    return [
        insert_for(conversation, "revisions", _columns(revision)),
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
    """Tell whether a stored row that has an anchor is for this branch."""
    if not branch.contains(row["anchor"]):
        return False
    excluded = dict(row).get("not_for")
    return not excluded or branch.tip(mark_in(row["anchor"])) not in json.loads(excluded)


def not_for(sibling_branches: Sequence[str]) -> rows.Columns:
    return {"not_for": json.dumps(sibling_branches) if sibling_branches else None}


def _columns(revision: Revision) -> rows.Columns:
    return not_for(revision.sibling_branches) | {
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
