"""The model's copy of each rescued reply, by the name of the agent's copy."""

import json
from collections.abc import Mapping
from dataclasses import replace

from ..watchdog.messages import Message
from ..watchdog.reply.copies import name_of_a_copy
from .database import Connection, insert_for


class Replies:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def add(self, conversation: str, copies: Mapping[str, Message]) -> None:
        rows = [{"name": name, "content": json.dumps([one.reasoning, one.text])} for name, one in copies.items()]
        if rows:
            self._write(*(insert_for(conversation, "replies", row) for row in rows))

    def restore(self, messages: list[Message]) -> list[Message]:
        """Return the messages with the model's copy of each reply in the place of the agent's."""
        names = {at: name_of_a_copy(message) for at, message in enumerate(messages) if message.role == "assistant"}
        query = "SELECT name, content FROM replies WHERE name IN (SELECT value FROM json_each(?))"
        stored = dict(map(tuple, self._read(query, (json.dumps(list(names.values())),)))) if names else {}
        restored = list(messages)
        for at, name in names.items():
            if name in stored:
                reasoning, text = json.loads(stored[name])
                restored[at] = replace(messages[at], reasoning=reasoning, text=text, edited=True)
        return restored
