"""The handovers and the edits of a conversation, on all its branches."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..watchdog.history.history import Edit, Handover, History
from ..watchdog.transcript.branch import mark_in
from ..watchdog.transcript.transcript import OPENING, Place
from .database import Connection, NewRow, Statement, insert_for, update
from .revisions import applies, not_for

_ALL_BUT_THE_TEXTS = "rowid, anchor, start_mark, start_offset, not_for, in_use"


class Edits:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def replay(self, conversation: str, unedited: History, *, becomes_current: bool = False) -> History:
        """Give the history all that applies to its branch. Commands act on the branch that became current last."""
        query = "SELECT * FROM message_edits WHERE conversation = ? ORDER BY rowid"
        edits = [_edit(row) for row in self._read(query, (conversation,)) if applies(row, unedited.branch)]
        history = unedited.with_stored(edits)

        query = f"SELECT {_ALL_BUT_THE_TEXTS} FROM handovers WHERE conversation = ? ORDER BY rowid"
        handovers = self._read(query, (conversation,))
        furthest = _furthest_along(handovers, unedited)
        if becomes_current and [row["rowid"] for row in handovers if row["in_use"]] != ([furthest] if furthest else []):
            self._write(("UPDATE handovers SET in_use = rowid IS ? WHERE conversation = ?", [furthest, conversation]))
        for row in self._read("SELECT * FROM handovers WHERE rowid = ?", (furthest,)) if furthest else []:
            history = history.with_handover(_handover(row))
        return history

    def add(self, conversation: str, new: Sequence[NewRow]) -> None:
        """Store rows that need no revision, because they change nothing that the model has read."""
        self._write(*(insert_for(conversation, table, row) for table, row in new))

    def forget_handovers_before_any_reply(self, conversation: str) -> None:
        """Every history has their anchor, so they would also hide the start of one that the agent has replaced."""
        self._write(("DELETE FROM handovers WHERE conversation = ? AND anchor = ?", [conversation, OPENING]))

    def count_cuts(self, conversation: str, count: int) -> None:
        self._write(update(conversation, {}, {"trims": count}))

    def handover(self, conversation: str) -> Handover | None:
        """Give the handover that is in use."""
        found = self._read("SELECT * FROM handovers WHERE conversation = ? AND in_use", (conversation,))
        return _handover(found[-1]) if found else None

    def rewrite(self, conversation: str, handover: Handover) -> None:
        """Give the one that is in use this content, on every branch that has it."""
        row = _of_handover(handover)
        query = f"UPDATE handovers SET {_assignments(row)} WHERE conversation = ? AND in_use"
        self._write((query, [*row.values(), conversation]))

    def rewriting_all(self, conversation: str, change: Callable[[Handover], Handover]) -> list[Statement]:
        """Give the statements that make this change to each of the conversation's handovers."""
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
        """Give what stands in the place of these dropped outputs."""
        query = "SELECT * FROM message_edits WHERE conversation = ? AND kind = 'drop' ORDER BY rowid"
        texts = {(edit.anchor, *edit.place): edit.text for edit in map(_edit, self._read(query, (conversation,)))}
        return [texts[name] for name in names if name in texts]

    def handovers(self, conversation: str) -> list[tuple[int, bool, str]]:
        """Give the turn of each handover, whether it holds a summary, and its text. Clears are left out."""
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
        rows.append(NewRow("handovers", origin | {"in_use": 1} | _of_handover(handover)))
    return rows


def _furthest_along(handovers: list[sqlite3.Row], history: History) -> int | None:
    """Give the rowid of the handover that hides most of this branch. Of equal ones it is the newest."""

    def progress(row: sqlite3.Row) -> tuple[int, int]:
        anchor_at = history.transcript.index_of(mark_in(row["anchor"]))
        start = history.transcript.find(Place(row["start_mark"], row["start_offset"]))
        return anchor_at if start is None else start, anchor_at

    applying = [row for row in reversed(handovers) if applies(row, history.branch)]
    return max(applying, key=progress)["rowid"] if applying else None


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
