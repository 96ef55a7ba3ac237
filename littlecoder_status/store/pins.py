"""Pins: texts that the model always reads. They belong to the conversation, on all its branches."""

import json

from .database import Connection, insert_for


class Pins:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def of(self, conversation: str) -> tuple[str, ...]:
        """Return the pins, oldest first. Format 3 could hold one text several times, once for each branch."""
        query = "SELECT text FROM pins WHERE conversation = ? GROUP BY text ORDER BY min(rowid)"
        return tuple(json.loads(text) for [text] in self._read(query, (conversation,)))

    def add(self, conversation: str, text: str) -> None:
        if text not in self.of(conversation):
            self._write(insert_for(conversation, "pins", {"text": json.dumps(text)}))

    def remove(self, conversation: str, text: str) -> None:
        self._write(("DELETE FROM pins WHERE conversation = ? AND text = ?", [conversation, json.dumps(text)]))
