"""The windows that overflows have measured, by server and model."""

import time

from ..watchdog.messages import digest
from .database import Connection

LASTS_SECONDS = 7 * 86400
"""A server does not say when its cap has been raised. Measuring a window again costs one refused request."""


class Windows:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def keep(self, server: str, model: str | None, reported: str, size: int) -> None:
        query = "INSERT OR REPLACE INTO windows (name, claims, size, at) VALUES (?, ?, ?, ?)"
        self._write((query, [digest(server, model), reported, size, time.time()]))

    def measured(self, server: str, model: str | None, reported: str) -> int | None:
        """Return the measured window. Drop it if it is old, or if the configured or reported size has changed."""
        name = digest(server, model)
        for row in self._read("SELECT * FROM windows WHERE name = ?", (name,)):
            if row["claims"] == reported and row["at"] > time.time() - LASTS_SECONDS:
                return int(row["size"])
            self._write(("DELETE FROM windows WHERE name = ?", [name]))
        return None
