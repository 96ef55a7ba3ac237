"""A conversation's pins. Each belongs to the branches that contain the tip at which it was made, or to all if none.

Agents rewrite and drop old turns, so a pin also holds where the tip is at which it was last seen.
"""

import json
import sqlite3

from ..watchdog.branch import Branch
from .database import Connection, insert_for
from .records import Conversation

_ON_THIS_BRANCH = "conversation = ? AND (made_at IS NULL OR seen_at = ?)"


class Pins:
    def __init__(self, database: Connection) -> None:
        self._read, self._write = database.read, database.write

    def of(self, conversation: Conversation) -> tuple[str, ...]:
        """Those on the branch of its latest request."""
        query = f"SELECT text FROM pins WHERE {_ON_THIS_BRANCH} ORDER BY rowid"
        return _texts(self._read(query, (conversation.id, conversation.visit.tip)))

    def on(self, conversation: str, branch: Branch) -> tuple[str, ...]:
        return _texts([row for row in self._all(conversation) if _holds(row, branch)])

    def add(self, conversation: Conversation, text: str, made_at: str | None) -> None:
        if text not in self.of(conversation):
            row = {"text": json.dumps(text), "made_at": made_at, "seen_at": conversation.visit.tip}
            self._write(insert_for(conversation.id, "pins", row))

    def remove(self, conversation: Conversation, text: str) -> None:
        query = f"DELETE FROM pins WHERE {_ON_THIS_BRANCH} AND text = ?"
        self._write((query, [conversation.id, conversation.visit.tip, json.dumps(text)]))

    def follow(self, before: Conversation, branch: Branch, *, continues: bool) -> tuple[str, ...]:
        """Take them along to a new request. Gives those that the last request had, and this one has not."""
        query = "UPDATE pins SET seen_at = ? WHERE conversation = ? AND text = ? AND made_at = ?"
        taken, left = [], []
        for row in self._all(before.id):
            was_seen = row["seen_at"] == before.visit.tip
            if _holds(row, branch) or (was_seen and continues):
                taken.append((query, [branch.newest_tip, before.id, row["text"], row["made_at"]]))
            elif was_seen:
                left.append(row)
        if taken:
            self._write(*taken)
        return _texts(left)

    def copy(self, parent: str, fork: str, branch: Branch) -> None:
        for row in self._all(parent):
            if _holds(row, branch):
                copied = {"text": row["text"], "made_at": row["made_at"], "seen_at": branch.newest_tip}
                self._write(insert_for(fork, "pins", copied))

    def keep_on_every_branch(self, conversation: Conversation) -> None:
        """For when the agent is about to replace the history that they belong to."""
        query = f"UPDATE pins SET made_at = NULL WHERE {_ON_THIS_BRANCH}"
        self._write((query, [conversation.id, conversation.visit.tip]))

    def _all(self, conversation: str) -> list[sqlite3.Row]:
        return self._read("SELECT * FROM pins WHERE conversation = ? ORDER BY rowid", (conversation,))


def _holds(row: sqlite3.Row, branch: Branch) -> bool:
    return row["made_at"] is None or branch.contains(row["made_at"]) or branch.contains(row["seen_at"])


def _texts(rows: list[sqlite3.Row]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(json.loads(row["text"]) for row in rows))
