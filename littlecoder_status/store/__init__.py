"""Conversations, their usage, edits and events. It is the only channel between lcs processes."""

import json
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from ..watchdog.history import Compaction, History, Trim
from ..watchdog.identity import Marks
from ..watchdog.meter import Usage
from .database import Database, Statement, insert
from .records import Command, Conversation, Event, Response
from .resilient import ResilientDatabase

_TOTALS = ("input", "output", "cache_read", "cache_write")
_MARKS = [field.name for field in fields(Marks)]
MOST_CANDIDATES = 64


class Store:
    def __init__(self, database: Database | ResilientDatabase) -> None:
        self._read, self._write = database.read, database.write

    def get(self, conversation: str) -> Conversation | None:
        return self._newest("id = ?", conversation)

    def latest(self, run: str | None = None) -> Conversation | None:
        """The one that was last active, sub-agents aside."""
        return self._newest("NOT nested AND run = ?", run) if run else self._newest("NOT nested")

    def with_header(self, header: str) -> Conversation | None:
        return self._newest("header = ?", header)

    def with_opening(self, opening: str) -> list[Conversation]:
        return self._find("opening = ?", opening, most=MOST_CANDIDATES)

    def active_since(self, moment: float) -> list[Conversation]:
        return self._find("active >= ?", moment, most=-1)

    def other_active_since(self, conversation: str, moment: float) -> Conversation | None:
        return self._newest("active >= ? AND id != ?", moment, conversation)

    def inactive_since(self, moment: float) -> list[str]:
        return [row["id"] for row in self._read("SELECT id FROM conversations WHERE active < ?", (moment,))]

    def _newest(self, condition: str, *values: Any) -> Conversation | None:
        return next(iter(self._find(condition, *values, most=1)), None)

    def _find(self, condition: str, *values: Any, most: int) -> list[Conversation]:
        query = f"SELECT * FROM conversations WHERE {condition} ORDER BY active DESC LIMIT ?"
        return [_conversation(row) for row in self._read(query, (*values, most))]

    def add(self, conversation: Conversation) -> None:
        row = {**vars(conversation), **vars(conversation.marks)}
        del row["marks"]
        self._write(insert("conversations", row))

    def update(self, conversation: str, **changes: Any) -> None:
        self._write(_update(conversation, changes))

    def add_response(self, conversation: str, response: Response, **changes: Any) -> None:
        usage = vars(response.usage)
        row = {"conversation": conversation, "at": time.time(), **vars(response), **usage}
        del row["usage"]
        counted = {name: usage[name] for name in _TOTALS if usage[name] is not None}
        added = {**counted, "responses": 1, "turns": int(response.kind == "turn")}
        self._write(insert("responses", row), _update(conversation, changes, added))

    def responses(self, conversation: str) -> list[Response]:
        columns = "turn, kind, n_ctx, compact_at, input, output, cache_read, cache_write, prompt_ms"
        rows = self._read(f"SELECT {columns} FROM responses WHERE conversation = ? ORDER BY rowid", (conversation,))
        return [Response(turn, kind, n_ctx, percent, Usage(*usage)) for turn, kind, n_ctx, percent, *usage in rows]

    def seconds_per_token(self, conversation: str) -> float | None:
        """How fast the server read what it had not cached."""
        pace = "total(prompt_ms) / 1000 / sum(input + coalesce(cache_write, 0))"
        query = f"SELECT {pace} FROM responses WHERE conversation = ? AND prompt_ms > 0 AND input IS NOT NULL"
        seconds: float | None = self._read(query, (conversation,))[0][0]
        return seconds

    def add_edit(self, conversation: str, turn: int, edit: Trim | Compaction, *, counts: bool, **changes: Any) -> None:
        kind = "trim" if isinstance(edit, Trim) else "compaction"
        row = {"conversation": conversation, "kind": kind, "turn": turn, "edit": json.dumps(vars(edit))}
        self._write(insert("edits", row), _update(conversation, changes, {f"{kind}s": int(counts)}))

    def replay(self, conversation: str, history: History) -> History:
        return history.replay(self._compactions(conversation), self._trims(conversation))

    def _trims(self, conversation: str) -> list[Trim]:
        rows = self._read("SELECT edit FROM edits WHERE conversation = ? AND kind = 'trim'", (conversation,))
        return [Trim(**json.loads(row["edit"])) for row in rows]

    def _compactions(self, conversation: str) -> Iterator[Compaction]:
        """Newest first, and one at a time: the newest is nearly always the one that holds."""
        query = "SELECT rowid, edit FROM edits WHERE conversation = ? AND kind = 'compaction' AND rowid < ?"
        before = 2**62
        while rows := self._read(f"{query} ORDER BY rowid DESC LIMIT 1", (conversation, before)):
            before = rows[0]["rowid"]
            yield Compaction(**json.loads(rows[0]["edit"]))

    def handovers(self, conversation: str) -> list[tuple[int, str]]:
        """The turn and text of each compaction that has a summary, which a clear has not."""
        rows = self._read(
            "SELECT turn, edit FROM edits WHERE conversation = ? AND kind = 'compaction'", (conversation,)
        )
        return [(turn, edit["text"]) for turn, stored in rows if (edit := json.loads(stored))["summary"]]

    def add_event(self, conversation: str, event: Event) -> None:
        self._write(insert("events", {"conversation": conversation, "at": time.time(), **vars(event)}))

    def events(self, conversation: str) -> list[Event]:
        query = "SELECT turn, kind, text, tokens, seconds FROM events WHERE conversation = ? ORDER BY rowid"
        return [Event(*row) for row in self._read(query, (conversation,))]

    def forget(self, conversations: list[str]) -> None:
        keys = {"conversations": "id", "responses": "conversation", "edits": "conversation", "events": "conversation"}
        self._write(
            *((f"DELETE FROM {table} WHERE {key} = ?", [one]) for one in conversations for table, key in keys.items())
        )
        self._read("PRAGMA wal_checkpoint(TRUNCATE)")  # or the text would linger in the write-ahead log

    def command(self, conversation: Conversation, command: Command) -> None:
        """Leave a command for the conversation's next request. A clear also zeroes and rearms it now."""
        if command == "compact":
            self.update(conversation.id, pending=conversation.pending or command)
            return
        unknown = dict.fromkeys([*_TOTALS, "cache_hit", "context_tokens"])
        watchdog = "off" if conversation.watchdog == "off" else "armed"
        pending = None if conversation.metered_only else command
        self.update(conversation.id, pending=pending, watchdog=watchdog, responses=0, compactions=0, trims=0, **unknown)


def _conversation(row: sqlite3.Row) -> Conversation:
    values = dict(row)
    return Conversation(marks=Marks(*map(values.pop, _MARKS)), **values)


def _update(conversation: str, changes: dict[str, Any], added: dict[str, int] | None = None) -> Statement:
    added = added or {}
    columns = [*(f"{name} = ?" for name in changes), *(f"{name} = coalesce({name}, 0) + ?" for name in added)]
    values = [*changes.values(), *added.values(), conversation]
    return f"UPDATE conversations SET {', '.join(columns)} WHERE id = ?", values
