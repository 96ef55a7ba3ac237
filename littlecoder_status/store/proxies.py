"""The proxies that are running now. Each renews its own row, so that a killed one soon drops out."""

import json
import time
from dataclasses import dataclass
from typing import Any

from .database import Connection

LAPSES_SECONDS = 15

_WATCHES = """SELECT coalesce(max(watches) FILTER (WHERE run = conversations.run), max(watches))
    FROM proxies WHERE until > ? AND (run = conversations.run OR (agent IS NULL AND conversations.agent IS NULL))"""
"""Any `lcs serve` can carry on a conversation that another one began."""
CONVERSATIONS = f"SELECT *, ({_WATCHES}) AS proxy_watches FROM conversations"
"""The query for conversations, each with the state of its proxy. Its first parameter is the time."""


@dataclass(frozen=True)
class Proxy:
    run: str
    agent: str | None
    """The command that `lcs run` started; None for `lcs serve`."""
    watches: bool
    """Whether its watchdog is on."""
    settings: dict[str, Any]


class Proxies:
    def __init__(self, database: Connection) -> None:
        self._read = database.read
        self._write = database.write

    def renew(self, proxy: Proxy) -> None:
        now = time.time()
        row = [proxy.run, proxy.agent, proxy.watches, json.dumps(proxy.settings), now + LAPSES_SECONDS]
        self._write(
            ("DELETE FROM proxies WHERE until < ?", [now]),
            ("INSERT OR REPLACE INTO proxies (run, agent, watches, settings, until) VALUES (?, ?, ?, ?, ?)", row),
        )

    def remove(self, run: str) -> None:
        self._write(("DELETE FROM proxies WHERE run = ?", [run]))

    def running(self) -> list[Proxy]:
        found = self._read("SELECT * FROM proxies WHERE until > ? ORDER BY run", (time.time(),))
        return [Proxy(row["run"], row["agent"], bool(row["watches"]), json.loads(row["settings"])) for row in found]
