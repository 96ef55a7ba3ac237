"""The proxy's database, which never fails: it goes on in memory, and catches the file up when it can."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from .database import Damaged, Database, Statement, StoreError, Write, commit, connect, copy_in_memory, insert
from .schema import NEEDED_TO_GO_ON

T = TypeVar("T")

# Waiting for a lock holds up every stream, so wait only as long as another lcs could need.
PATIENCE = 0.25
RECENT_CONVERSATIONS = 100
_MEANWHILE = "Until then lcs works from memory, and `lcs status` falls behind."


class ResilientDatabase:
    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self.path, self._say = path, say
        self._file: Database | None = None
        self._memory: sqlite3.Connection | None = None
        self._unsaved: list[Write] = []
        self._damaged: os.stat_result | None = None
        """The damaged file, until it has been set aside. Windows renames no file that another process has open."""
        self.read("SELECT 1")

    def read(self, query: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        return self._attempt(lambda file: file.read(query, values), lambda copy: copy.execute(query, values).fetchall())

    def write(self, *statements: Statement, only_if: Statement | None = None) -> bool:
        def postpone(copy: sqlite3.Connection) -> bool:
            has_run = commit(copy, Write(statements, only_if))
            if has_run:
                self._unsaved.append(Write(statements, only_if))
            return has_run

        return self._attempt(lambda file: file.write(*statements, only_if=only_if), postpone)

    def catch_up(self) -> None:
        """Try the file again, if the proxy works from memory. Each write's condition is checked anew there."""
        if self._memory is None:
            return
        try:
            if self._damaged and self.path.exists() and os.path.samestat(self.path.stat(), self._damaged):
                self._set_aside()
            self._damaged = None
            with closing(Database(self.path, patience=0)) as file:
                commit(file.connection, *self._unsaved)
        except (StoreError, OSError, sqlite3.Error):
            return
        self._memory.close()
        self._memory, self._unsaved = None, []
        self._say("The store works again, and has all that happened meanwhile.")

    def close(self) -> None:
        self.catch_up()
        for opened in (self._file, self._memory):
            if opened:
                opened.close()

    def _attempt(self, on_file: Callable[[Database], T], in_memory: Callable[[sqlite3.Connection], T]) -> T:
        if self._memory is None:
            try:
                try:
                    return on_file(self._opened())
                except Damaged:
                    self._start_anew()
                    if self._memory is None:
                        return on_file(self._opened())
            except (StoreError, OSError) as error:
                self._say(f"{error} {_MEANWHILE}")
                self._memory = self._copy()
        return in_memory(self._memory)

    def _opened(self) -> Database:
        self._file = self._file or Database(self.path, PATIENCE)
        return self._file

    def _copy(self) -> sqlite3.Connection:
        """Return a copy in memory, by the open file if possible: on a full disk, a new reader would miss its log."""
        salvaged = self._salvage()
        if not salvaged and (memory := copy_in_memory(self.path)):
            return memory
        memory = connect(":memory:")
        commit(memory, Write(salvaged))
        return memory

    def _start_anew(self) -> None:
        """Carry what can be read of a damaged file over to a new one, or into memory until it can be set aside."""
        salvaged = self._salvage()
        try:
            self._set_aside()
        except PermissionError:
            remedy = "Close what else has it open, or check its folder's permissions."
            self._say(f"The store {self.path} is damaged, and cannot be set aside. {remedy} {_MEANWHILE}")
            self._damaged, self._memory = self.path.stat(), connect(":memory:")
            commit(self._memory, Write(salvaged))
            # Another proxy may be the first to start a new file, with the same rows.
            self._unsaved = [Write(salvaged, only_if=("SELECT count(*) = 0 FROM conversations", ()))]
        else:
            self._opened().write(*salvaged)

    def _set_aside(self) -> None:
        aside = f"{self.path}.damaged-{time.time_ns()}"
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(aside + suffix)
        self._say(f"The store was damaged. It is kept as {aside}, and a new one has been started.")

    def _salvage(self) -> list[Statement]:
        """Close the file, and return what can still be read of the recent totals and edits."""
        file, self._file = self._file, None
        if not file:
            return []
        rows: list[Statement] = []
        recent = f"SELECT id FROM conversations ORDER BY active DESC LIMIT {RECENT_CONVERSATIONS}"
        for table in ("conversations", *NEEDED_TO_GO_ON):
            key = "id" if table == "conversations" else "conversation"
            with suppress(StoreError):
                found = file.read(f"SELECT * FROM {table} WHERE {key} IN ({recent}) ORDER BY rowid")
                rows += [insert(table, dict(row)) for row in found]
        file.close()
        return rows
