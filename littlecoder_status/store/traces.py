"""What the store holds to recognise a conversation by: the marks of its replies, and checksums of the rest."""

import json
import time
from collections.abc import Mapping

from ..watchdog.transcript.branch import Branch
from ..watchdog.transcript.identity import Trace
from ..watchdog.transcript.transcript import BEFORE_FIRST_REPLY, Original, is_unique
from . import rows
from .database import Connection, Statement, insert_for
from .proxies import CONVERSATIONS
from .records import Conversation

MOST_CANDIDATES = 64


class Traces:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def with_any_mark(self, marks: list[str]) -> list[Conversation]:
        having = "SELECT conversation FROM traces WHERE mark IN (SELECT value FROM json_each(?))"
        return self._find(f"id IN ({having})", json.dumps(marks))

    def that_relayed(self, name: str) -> list[Conversation]:
        return self._find("relayed = ?", name)

    def still_at(self, first_words: str) -> list[Conversation]:
        """Return the conversations whose latest request had these first words, and no reply."""
        return self._find("opening = ? AND newest_mark = ?", first_words, BEFORE_FIRST_REPLY)

    def _find(self, condition: str, *values: str) -> list[Conversation]:
        query = f"{CONVERSATIONS} WHERE {condition} ORDER BY active DESC LIMIT {MOST_CANDIDATES}"
        return [rows.conversation(row) for row in self._read(query, (time.time(), *values))]

    def of(self, conversation: str) -> dict[str, Trace]:
        """Return its traces by mark, oldest first."""
        query = "SELECT mark, words, output_checksum, output_length FROM traces WHERE conversation = ? ORDER BY rowid"
        return {mark: Trace(*trace) for mark, *trace in self._read(query, (conversation,))}

    def marks(self, conversation: str) -> list[str]:
        query = "SELECT mark FROM traces WHERE conversation = ? ORDER BY rowid"
        return [mark for [mark] in self._read(query, (conversation,))]

    def save(self, conversation: str, traces: Mapping[str, Trace]) -> None:
        statements = []
        for mark, trace in traces.items():
            row = {"mark": mark, "words": trace.words}
            output = {"output_checksum": trace.output_checksum, "output_length": trace.output_length}
            query, values = insert_for(conversation, "traces", row | output, on_conflict="ABORT")
            # An update, and not a replacement, keeps the rows in the order of the conversation.
            changes = ", ".join(f"{name} = excluded.{name}" for name in ("words", *output))
            statements.append((f"{query} ON CONFLICT (conversation, mark) DO UPDATE SET {changes}", values))
        if statements:
            self._write(*statements)

    def tips(self, conversation: str) -> set[str]:
        return {tip for [tip] in self._read("SELECT tip FROM tips WHERE conversation = ?", (conversation,))}

    def anchors(self, conversation: str) -> list[str]:
        """Return those that rest on the user's words, on all branches, oldest first."""
        query = "SELECT anchor FROM tips WHERE conversation = ? AND anchor LIKE '%@%' ORDER BY rowid"
        return [anchor for [anchor] in self._read(query, (conversation,))]

    def add_aliases(self, conversation: str, aliases: Mapping[str, Original]) -> None:
        statements = []
        for alias, original in aliases.items():
            row = {"alias": alias, "name": original.name, "is_distinct": original.is_distinct}
            statements.append(insert_for(conversation, "aliases", row))
        if statements:
            self._write(*statements)

    def originals(self, names: list[str]) -> dict[str, Original]:
        """Return what the replies first were, for those of the names that are aliases."""
        query = "SELECT alias, name, is_distinct FROM aliases WHERE alias IN (SELECT value FROM json_each(?))"
        found = self._read(query, (json.dumps(names),)) if names else []
        return {alias: Original(name, bool(is_distinct)) for alias, name, is_distinct in found}

    def save_tips(self, conversation: str, branch: Branch, marks: list[str]) -> None:
        tips = [{"anchor": branch.anchor(mark), "tip": branch.tip(mark)} for mark in marks]
        self._write(*(insert_for(conversation, "tips", row, on_conflict="IGNORE") for row in tips))

    def sibling_branches(self, conversation: Conversation, branch: Branch) -> list[str]:
        """Return the tips of the branches that forked at this one's newest reply. New edits must not apply to them."""
        query = "SELECT tip FROM tips WHERE conversation = ? AND anchor = ?"
        found = self._read(query, (conversation.id, branch.newest_anchor))
        return [tip for [tip] in found if tip not in (branch.newest_tip, conversation.visit.tip)]

    def abandon(self, conversation: str, marks: list[str], *, anchors_too: bool) -> None:
        """Forget a branch that the user has left, as far as the new branch could come to have the same names."""
        doubtful = json.dumps([mark for mark in marks if not is_unique(mark)])
        anchor = "substr(anchor, 1, instr(anchor || '@', '@') - 1)" if anchors_too else "anchor"
        statements: list[Statement] = []
        marks_by_table = {"traces": "mark", "revisions": anchor, "handovers": anchor, "message_edits": anchor}
        for table, mark in marks_by_table.items():
            query = f"DELETE FROM {table} WHERE conversation = ? AND {mark} IN (SELECT value FROM json_each(?))"
            statements.append((query, [conversation, doubtful]))
        self._write(*statements)
