"""The openings that the agents of `lcs run` sent last. They are kept for the next run's warm start."""

import json
from dataclasses import dataclass
from typing import Any

from ..watchdog.messages import digest
from .database import Connection, insert_for

MOST_OPENINGS = 8
"""The number that are kept for each agent."""


@dataclass(frozen=True)
class Opening:
    """A request's system prompt and tools, as the model got them."""

    conversation: str
    folder: str | None
    path: str
    """The route that the request went to."""
    body: dict[str, Any]
    """A request that holds nothing else of the conversation."""


class Openings:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def add(self, agent: str, server: str, opening: Opening) -> None:
        """Store an opening. It replaces an equal one, which then belongs to the newer conversation."""
        body = json.dumps(opening.body)
        row = {"agent": agent, "server": digest(server), "folder": opening.folder, "path": opening.path, "body": body}
        name = digest(*row.values())
        recent = f"SELECT rowid FROM openings WHERE agent = ?1 ORDER BY 1 DESC LIMIT {MOST_OPENINGS}"
        self._write(
            insert_for(opening.conversation, "openings", row | {"name": name}),
            (f"DELETE FROM openings WHERE agent = ?1 AND rowid NOT IN ({recent})", [agent]),
        )

    def likeliest(self, agent: str, server: str, folder: str | None) -> list[Opening]:
        """Return at most two, the newest first. Those from this folder come before all others."""
        query = """SELECT conversation, folder, path, body FROM openings WHERE agent = ? AND server = ?
            ORDER BY folder IS ? DESC, rowid DESC LIMIT 2"""
        found = self._read(query, (agent, digest(server), folder))
        return [Opening(**dict(row, body=json.loads(row["body"]))) for row in found]
