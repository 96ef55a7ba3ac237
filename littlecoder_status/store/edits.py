"""The handovers and the edits of a conversation, on all its branches."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..watchdog.history.history import Edit, Handover, History
from ..watchdog.transcript.transcript import BEFORE_FIRST_REPLY, Place
from .database import Connection, NewRow, Statement, insert_for, update
from .records import Conversation
from .revisions import applies, not_for

_HANDOVER_IN_USE = """WITH RECURSIVE lineage (id, age) AS (
        SELECT ?2, 0 UNION ALL
        SELECT parent, age + 1 FROM revisions JOIN lineage USING (id) WHERE conversation = ?1
    ) SELECT handovers.* FROM lineage JOIN handovers ON conversation = ?1 AND revision = lineage.id
    ORDER BY age, handovers.rowid DESC LIMIT 1"""


class Edits:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def replay(self, conversation: Conversation, unedited: History) -> History:
        """Return the history with the edits of its branch, and the handover of the conversation's revision."""
        query = "SELECT * FROM message_edits WHERE conversation = ? ORDER BY rowid"
        edits = [_edit(row) for row in self._read(query, (conversation.id,)) if applies(row, unedited.branch)]
        history = unedited.with_stored(edits)
        handover = self.handover(conversation)
        return history.with_handover(handover) if handover else history

    def add(self, conversation: str, new: Sequence[NewRow]) -> None:
        """Store rows that need no revision, because they change nothing that the model has read."""
        self._write(*(insert_for(conversation, table, row) for table, row in new))

    def forget_handovers_before_any_reply(self, conversation: str) -> None:
        """Delete them, or they would hide the start of a history that the agent has replaced."""
        self._write(("DELETE FROM handovers WHERE conversation = ? AND anchor = ?", [conversation, BEFORE_FIRST_REPLY]))

    def count_cuts(self, conversation: str, count: int) -> None:
        self._write(update(conversation, {}, {"trims": count}))

    def handover(self, conversation: Conversation) -> Handover | None:
        """Return the handover in use: that of the current revision, or else of its nearest ancestor."""
        found = self._read(_HANDOVER_IN_USE, (conversation.id, conversation.revision)) if conversation.revision else []
        return _handover(found[0]) if found else None

    def rewrite(self, conversation: str, old: Handover, new: Handover) -> None:
        """Give a handover other content, on every branch that has it."""
        self._write(*self.rewriting_all(conversation, lambda stored: new if stored == old else stored))

    def rewriting_all(self, conversation: str, change: Callable[[Handover], Handover]) -> list[Statement]:
        """Return the statements that make this change to each of the conversation's handovers."""
        statements: list[Statement] = []
        for row in self._read("SELECT * FROM handovers WHERE conversation = ?", (conversation,)):
            if (changed := change(_handover(row))) != _handover(row):
                columns = _of_handover(changed)
                # By its content and not its rowid, which differs in a copy of the store.
                query = (
                    f"UPDATE handovers SET {_assignments(columns)} WHERE conversation = ? AND anchor = ? AND text = ?"
                )
                statements.append((query, [*columns.values(), conversation, row["anchor"], row["text"]]))
        return statements

    def dropped_texts(self, conversation: str, names: list[tuple[str, str, int]]) -> list[str]:
        """Return what stands in the place of these dropped outputs."""
        query = "SELECT * FROM message_edits WHERE conversation = ? AND kind = 'drop' ORDER BY rowid"
        texts = {(edit.anchor, *edit.place): edit.text for edit in map(_edit, self._read(query, (conversation,)))}
        return [texts[name] for name in names if name in texts]

    def handovers(self, conversation: str) -> list[tuple[int, bool, str]]:
        """Return the turn of each handover, whether it holds a summary, and its text. Clears are left out."""
        found = []
        query = "SELECT turn, edit FROM edits WHERE conversation = ? AND kind = 'compaction' ORDER BY rowid"
        for turn, stored in self._read(query, (conversation,)):
            if (in_format_1 := json.loads(stored))["summary"]:
                found.append((turn, True, in_format_1["text"]))
        query = "SELECT * FROM handovers WHERE conversation = ? AND turn > 0 ORDER BY rowid"
        for row in self._read(query, (conversation,)):
            if not (handover := _handover(row)).is_clear:
                found.append((row["turn"], bool(handover.summary), handover.text))
        return found


def new_rows(
    turn: int | None, handover: Handover | None, edits: Iterable[Edit], sibling_branches: Sequence[str] = ()
) -> list[NewRow]:
    origin = {"turn": turn} | not_for(sibling_branches)
    rows = [NewRow("message_edits", origin | _of_edit(edit)) for edit in edits]
    if handover:
        rows.append(NewRow("handovers", origin | _of_handover(handover)))
    return rows


def _assignments(columns: dict[str, Any]) -> str:
    return ", ".join(f"{name} = ?" for name in columns)


# Texts are stored as JSON, since SQLite cannot hold the lone surrogates that Node agents send.


def _of_edit(edit: Edit) -> dict[str, Any]:
    return {
        "kind": edit.kind,
        "mark": edit.place.mark,
        "offset": edit.place.offset,
        "anchor": edit.anchor,
        "original": edit.original,
        "content": json.dumps({"text": edit.text, "reasoning": edit.reasoning, "arguments": edit.arguments}),
    }


def _edit(row: sqlite3.Row) -> Edit:
    place, content = Place(row["mark"], row["offset"]), json.loads(row["content"])
    arguments = tuple(content["arguments"])
    return Edit(row["kind"], place, row["anchor"], row["original"], content["text"], content["reasoning"], arguments)


def _of_handover(handover: Handover) -> dict[str, Any]:
    return {
        "anchor": handover.anchor,
        "start_mark": handover.start.mark,
        "start_offset": handover.start.offset,
        "origin_mark": handover.origin.mark if handover.origin else None,
        "origin_offset": handover.origin.offset if handover.origin else None,
        "summary": json.dumps(handover.summary),
        "text": json.dumps(handover.text),
        "basis": handover.basis,
        "head": handover.head,
        "summarised_mark": handover.summarised.mark if handover.summarised else None,
        "summarised_offset": handover.summarised.offset if handover.summarised else None,
    }


def _handover(row: sqlite3.Row) -> Handover:
    return Handover(
        anchor=row["anchor"],
        start=Place(row["start_mark"], row["start_offset"]),
        origin=_place(row, "origin"),
        summary=json.loads(row["summary"]),
        text=json.loads(row["text"]),
        basis=row["basis"],
        head=row["head"],
        summarised=_place(row, "summarised"),
    )


def _place(row: sqlite3.Row, name: str) -> Place | None:
    mark = row[f"{name}_mark"]
    return None if mark is None else Place(mark, row[f"{name}_offset"])
