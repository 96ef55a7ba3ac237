"""The notes that told the model of a change of pins. They last until the next revision, which loses the cache."""

import json

from ..watchdog.history.history import History, PinNote
from ..watchdog.transcript.transcript import Place
from .database import Connection, Statement, insert_for
from .records import Conversation


class PinNotes:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def of(self, conversation: Conversation, history: History) -> dict[int, PinNote]:
        """Return the notes of the conversation's revision on this branch, by the index of their message."""
        notes = {}
        query = "SELECT * FROM pin_notes WHERE conversation = ? AND revision IS ? ORDER BY rowid"
        for row in self._read(query, (conversation.id, conversation.revision)):
            at = history.transcript.find_exactly(Place(row["mark"], row["offset"]))
            if at is not None and history.branch.contains(row["anchor"]):
                pins, text = json.loads(row["content"])
                notes[at] = PinNote(tuple(pins), text)
        return notes

    def set_the_newest(self, conversation: Conversation, history: History) -> None:
        """Store the note on the history's newest message, or that it has none."""
        newest = len(history.messages) - 1
        mark, offset = history.transcript.place(newest)
        anchor = history.branch.newest_name  # another branch can have another message in this place
        key = {"revision": conversation.revision, "anchor": anchor, "mark": mark, "offset": offset}
        matches = " AND ".join(f"{column} IS ?" for column in key)
        query = f"DELETE FROM pin_notes WHERE conversation = ? AND {matches}"
        statements: list[Statement] = [(query, [conversation.id, *key.values()])]
        if note := history.pin_notes.get(newest):
            statements.append(insert_for(conversation.id, "pin_notes", key | {"content": json.dumps(note)}))
        self._write(*statements)
