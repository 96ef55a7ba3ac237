"""The handovers and the edits of a conversation, on all its branches."""

import json
import sqlite3
from typing import Any

from ..watchdog.branch import Branch, mark_in
from ..watchdog.history import Edit, Handover, History
from ..watchdog.transcript import Place, Transcript
from .database import Connection, Statement, insert_for, update

_ALL_BUT_THE_TEXTS = "rowid, turn, anchor, start_mark, start_offset, origin_mark, head, not_for, in_use"
_OF_A_COMPACTION = "kind IN ('drop', 'shorten')"


class Edits:
    def __init__(self, database: Connection) -> None:
        self._read, self._write = database.read, database.write

    def replay(self, conversation: str, transcript: Transcript, *, is_a_turn: bool = False) -> History:
        """With all that holds on this branch. A turn makes that the branch which commands act on."""
        edits, handovers = self._holding(conversation, transcript)
        history = History(transcript).with_stored(map(_edit, edits))
        if handovers:
            [furthest] = self._read("SELECT * FROM handovers WHERE rowid = ?", (handovers[-1]["rowid"],))
            history = history.with_handover(_handover(furthest))
        if is_a_turn:
            self._note_what_is_in_use(conversation, edits, handovers)
        return history

    def _holding(self, conversation: str, transcript: Transcript) -> tuple[list[sqlite3.Row], list[sqlite3.Row]]:
        """The edits, oldest first, and the handovers without their texts, the one furthest along last."""
        branch = Branch(transcript)

        def holds(row: sqlite3.Row) -> bool:
            if not branch.contains(row["anchor"]):
                return False
            return not row["not_for"] or branch.tip(mark_in(row["anchor"])) not in json.loads(row["not_for"])

        def progress(row: sqlite3.Row) -> tuple[int, int]:
            newest = transcript.index_of(mark_in(row["anchor"]))
            start = transcript.find(Place(row["start_mark"], row["start_offset"]))
            return newest if start is None else start, newest

        rows = "WHERE conversation = ? ORDER BY rowid"
        edits = self._read(f"SELECT * FROM message_edits {rows}", (conversation,))
        handovers = self._read(f"SELECT {_ALL_BUT_THE_TEXTS} FROM handovers {rows}", (conversation,))
        return list(filter(holds, edits)), sorted(filter(holds, handovers), key=progress)

    def _note_what_is_in_use(self, conversation: str, edits: list[sqlite3.Row], handovers: list[sqlite3.Row]) -> None:
        turns = [row["turn"] for row in edits if row["kind"] in ("drop", "shorten")]
        turns += [row["turn"] for row in handovers if row["head"] is not None]
        in_use = handovers[-1]["rowid"] if handovers else None
        query = "UPDATE handovers SET in_use = rowid IS ?2 WHERE conversation = ?1 AND in_use != (rowid IS ?2)"
        latest = max(filter(None, turns), default=None)
        self._write((query, [conversation, in_use]), update(conversation, {"compacted_in": latest}))

    def add(
        self,
        conversation: str,
        turn: int | None,
        handover: Handover | None,
        edits: list[Edit],
        *,
        not_for: list[str] | None = None,
        compactions: int = 0,
        trims: int = 0,
    ) -> None:
        """What has no turn is a copy. `not_for` has the tips of the branches that had left its anchor before."""
        origin = {"turn": turn, "not_for": json.dumps(not_for) if not_for else None}
        statements = [insert_for(conversation, "message_edits", origin | _of_edit(edit)) for edit in edits]
        if handover:
            statements.append(("UPDATE handovers SET in_use = 0 WHERE conversation = ? AND in_use", [conversation]))
            statements.append(insert_for(conversation, "handovers", origin | {"in_use": 1} | _of_handover(handover)))
        changes = {"context_tokens": None, "compacted_in": turn} if compactions else {}
        self._write(*statements, update(conversation, changes, {"compactions": compactions, "trims": trims}))

    def copy(self, parent: str, fork: str, transcript: Transcript) -> None:
        """All that holds where the fork left."""
        edits, handovers = self._holding(parent, transcript)
        self.add(fork, None, None, list(map(_edit, edits)))
        for held in handovers:
            [row] = self._read("SELECT * FROM handovers WHERE rowid = ?", (held["rowid"],))
            self.add(fork, None, _handover(row), [])

    def handover(self, conversation: str) -> Handover | None:
        """The one that is in use."""
        found = self._read("SELECT * FROM handovers WHERE conversation = ? AND in_use", (conversation,))
        return _handover(found[-1]) if found else None

    def rewrite(self, conversation: str, handover: Handover) -> None:
        """Give the one that is in use this content, on every branch that has it."""
        row = _of_handover(handover)
        changes = ", ".join(f"{name} = ?" for name in row)
        query = f"UPDATE handovers SET {changes} WHERE conversation = ? AND in_use"
        self._write((query, [*row.values(), conversation]))

    def take_back(self, conversation: str, turn: int) -> None:
        """All that was compacted for that turn. What is in use now is known for sure only at the next request."""
        made = "conversation = ?1 AND turn = ?2"
        newest = "SELECT max(rowid) FROM handovers WHERE conversation = ?1"
        in_use = "SELECT 1 FROM handovers WHERE conversation = ?1 AND in_use"
        statements: list[Statement] = [
            (f"DELETE FROM message_edits WHERE {made} AND {_OF_A_COMPACTION}", [conversation, turn]),
            (f"DELETE FROM handovers WHERE {made} AND head IS NOT NULL", [conversation, turn]),
            (f"UPDATE handovers SET in_use = 1 WHERE rowid = ({newest}) AND NOT EXISTS ({in_use})", [conversation]),
        ]
        unknown = {"compacted_in": None, "context_tokens": None, "contents": None}
        self._write(*statements, update(conversation, unknown))

    def dropped_texts(self, conversation: str, names: list[tuple[str, str, int]]) -> list[str]:
        """What stands in the place of these dropped outputs."""
        query = "SELECT * FROM message_edits WHERE conversation = ? AND kind = 'drop' ORDER BY rowid"
        texts = {(edit.anchor, *edit.place): edit.text for edit in map(_edit, self._read(query, (conversation,)))}
        return [texts[name] for name in names if name in texts]

    def handovers(self, conversation: str) -> list[tuple[int, bool, str]]:
        """The turn of each, whether it holds a summary, and its text. Clears are left out."""
        found = []
        query = "SELECT turn, edit FROM edits WHERE conversation = ? AND kind = 'compaction' ORDER BY rowid"
        for turn, stored in self._read(query, (conversation,)):
            if (in_format_1 := json.loads(stored))["summary"]:
                found.append((turn, True, in_format_1["text"]))
        query = "SELECT * FROM handovers WHERE conversation = ? AND turn IS NOT NULL ORDER BY rowid"
        for row in self._read(query, (conversation,)):
            if not (handover := _handover(row)).is_clear:
                found.append((row["turn"], bool(handover.summary), handover.text))
        return found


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
    }


def _handover(row: sqlite3.Row) -> Handover:
    start = Place(row["start_mark"], row["start_offset"])
    origin = None if row["origin_mark"] is None else Place(row["origin_mark"], row["origin_offset"])
    summary, text = json.loads(row["summary"]), json.loads(row["text"])
    return Handover(row["anchor"], start, origin, summary, text, row["basis"], row["head"])
