"""What the store holds to recognise a conversation by: the marks of its replies, and checksums of the rest."""

import json
from collections.abc import Mapping

from ..watchdog.branch import Branch
from ..watchdog.identity import Trace
from ..watchdog.transcript import OPENING, is_unique
from . import rows
from .database import Connection, Statement, insert_for
from .records import Conversation

MOST_CANDIDATES = 64


class Traces:
    def __init__(self, database: Connection) -> None:
        self._read, self._write = database.read, database.write

    def with_any_mark(self, marks: list[str]) -> list[Conversation]:
        having = "SELECT conversation FROM traces WHERE mark IN (SELECT value FROM json_each(?))"
        return self._find(f"id IN ({having})", json.dumps(marks))

    def that_relayed(self, name: str) -> list[Conversation]:
        return self._find("relayed = ?", name)

    def still_at(self, opening: str) -> list[Conversation]:
        """Those whose latest request was this opening, with no reply in it."""
        return self._find("opening = ? AND newest_mark = ?", opening, OPENING)

    def _find(self, condition: str, *values: str) -> list[Conversation]:
        query = f"SELECT * FROM conversations WHERE {condition} ORDER BY active DESC LIMIT {MOST_CANDIDATES}"
        return [rows.conversation(row) for row in self._read(query, values)]

    def of(self, conversation: str) -> dict[str, Trace]:
        """By mark, oldest first."""
        query = "SELECT mark, words, output_checksum, output_length FROM traces WHERE conversation = ? ORDER BY rowid"
        return {mark: Trace(*trace) for mark, *trace in self._read(query, (conversation,))}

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

    def has_tip(self, conversation: str, branch: Branch, mark: str) -> bool:
        query = "SELECT 1 FROM tips WHERE conversation = ? AND anchor = ? AND tip = ?"
        return bool(self._read(query, (conversation, branch.anchor(mark), branch.tip(mark))))

    def save_tips(self, conversation: str, branch: Branch, marks: list[str]) -> None:
        tips = [{"anchor": branch.anchor(mark), "tip": branch.tip(mark)} for mark in marks]
        self._write(*(insert_for(conversation, "tips", row, on_conflict="IGNORE") for row in tips))

    def other_tips(self, conversation: Conversation, branch: Branch) -> list[str]:
        """Of the branches that leave this one at its newest reply."""
        query = "SELECT tip FROM tips WHERE conversation = ? AND anchor = ?"
        found = self._read(query, (conversation.id, branch.newest_anchor))
        return [tip for [tip] in found if tip not in (branch.newest_tip, conversation.visit.tip)]

    def abandon(self, conversation: str, marks: list[str], *, anchors_too: bool) -> None:
        """Forget a branch that the user has left, as far as the new branch could come to have the same names."""
        doubtful = json.dumps([mark for mark in marks if not is_unique(mark)])
        anchor = "substr(anchor, 1, instr(anchor || '@', '@') - 1)" if anchors_too else "anchor"
        statements: list[Statement] = []
        for table, mark in [("traces", "mark"), ("handovers", anchor), ("message_edits", anchor)]:
            query = f"DELETE FROM {table} WHERE conversation = ? AND {mark} IN (SELECT value FROM json_each(?))"
            statements.append((query, [conversation, doubtful]))
        self._write(*statements)
