"""What the store holds to send a conversation's prompt the same way again: handovers, edits and the like."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any

from ..watchdog.history import Edit, Handover, History
from ..watchdog.system_prompt import SteadyPrompt
from ..watchdog.transcript import Place, Transcript
from .database import Connection, insert_for, update

_HANDOVER_NAME = "anchor = ? AND start_mark = ? AND start_offset = ?"


class Edits:
    def __init__(self, database: Connection) -> None:
        self._read, self._write = database.read, database.write

    def replay(self, conversation: str, transcript: Transcript) -> History:
        found = self._read("SELECT * FROM message_edits WHERE conversation = ? ORDER BY rowid", (conversation,))
        return History(transcript, pins=self.pins(conversation)).replay(
            self._handovers(conversation), map(_edit, found)
        )

    def _handovers(self, conversation: str) -> Iterator[Handover]:
        """Newest first, and one at a time: the newest is nearly always the one that holds."""
        query = "SELECT rowid, * FROM handovers WHERE conversation = ? AND rowid < ? ORDER BY rowid DESC LIMIT 1"
        before = 2**62
        while found := self._read(query, (conversation, before)):
            before = found[0]["rowid"]
            yield _handover(found[0])

    def add(
        self,
        conversation: str,
        turn: int | None,
        handover: Handover | None,
        edits: list[Edit],
        *,
        compactions: int = 0,
        trims: int = 0,
    ) -> None:
        """A handover without a turn is a copy of one in format 1. One for the same place replaces the earlier."""
        statements = [insert_for(conversation, "message_edits", _of_edit(edit)) for edit in edits]
        if handover:
            statements.append(insert_for(conversation, "handovers", {"turn": turn} | _of_handover(handover)))
        changes = {"context_tokens": None} if compactions else {}
        self._write(*statements, update(conversation, changes, {"compactions": compactions, "trims": trims}))

    def set_basis(self, conversation: str, handover: Handover) -> None:
        query = f"UPDATE handovers SET basis = ? WHERE conversation = ? AND {_HANDOVER_NAME}"
        self._write((query, [handover.basis, conversation, handover.anchor, *handover.start]))

    def handover_text(self, conversation: str, name: tuple[str, str, int]) -> str | None:
        query = f"SELECT text FROM handovers WHERE conversation = ? AND {_HANDOVER_NAME}"
        found = self._read(query, (conversation, *name))
        return str(json.loads(found[0][0])) if found else None

    def dropped_texts(self, conversation: str, names: list[tuple[str, str, int]]) -> list[str]:
        """What stands in the place of these dropped outputs."""
        query = "SELECT * FROM message_edits WHERE conversation = ? AND kind = 'drop' ORDER BY rowid"
        texts = {(edit.anchor, *edit.place): edit.text for edit in map(_edit, self._read(query, (conversation,)))}
        return [texts[name] for name in names if name in texts]

    def handover_texts(self, conversation: str) -> list[tuple[int, str]]:
        """The turn and the text of each handover, clears aside."""
        texts = []
        query = "SELECT turn, edit FROM edits WHERE conversation = ? AND kind = 'compaction' ORDER BY rowid"
        for turn, stored in self._read(query, (conversation,)):
            if (in_format_1 := json.loads(stored))["summary"]:
                texts.append((turn, in_format_1["text"]))
        query = "SELECT * FROM handovers WHERE conversation = ? AND turn IS NOT NULL ORDER BY rowid"
        for row in self._read(query, (conversation,)):
            if not (handover := _handover(row)).is_clear:
                texts.append((row["turn"], handover.text))
        return texts

    def clocks(self, conversation: str) -> dict[str, str]:
        return dict(map(tuple, self._read("SELECT name, times FROM clocks WHERE conversation = ?", (conversation,))))

    def add_clocks(self, conversation: str, clocks: Mapping[str, str]) -> None:
        if clocks:
            self._write(*(insert_for(conversation, "clocks", {"name": name, "times": clocks[name]}) for name in clocks))

    def system_prompt(self, conversation: str) -> SteadyPrompt | None:
        found = self._read("SELECT content FROM system_prompts WHERE conversation = ?", (conversation,))
        return _steady_prompt(json.loads(found[0][0])) if found else None

    def set_system_prompt(self, conversation: str, steady: SteadyPrompt) -> None:
        current = None if steady.current == steady.forwarded else steady.current
        content = {"forwarded": steady.forwarded, "current": current, "setup": steady.setup, "notes": steady.notes}
        self._write(insert_for(conversation, "system_prompts", {"content": json.dumps(content)}))

    def pins(self, conversation: str) -> tuple[str, ...]:
        found = self._read("SELECT text FROM pins WHERE conversation = ? ORDER BY rowid", (conversation,))
        return tuple(json.loads(text) for [text] in found)

    def pin(self, conversation: str, text: str) -> None:
        self._write(insert_for(conversation, "pins", {"text": json.dumps(text)}, on_conflict="IGNORE"))

    def unpin(self, conversation: str, text: str) -> None:
        self._write(("DELETE FROM pins WHERE conversation = ? AND text = ?", [conversation, json.dumps(text)]))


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


def _steady_prompt(content: dict[str, Any]) -> SteadyPrompt:
    notes = tuple((Place(*place), note) for place, note in content["notes"])
    return SteadyPrompt(content["forwarded"], content["current"] or content["forwarded"], content["setup"], notes)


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
