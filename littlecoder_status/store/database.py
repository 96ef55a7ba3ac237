"""The SQLite file."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from .schema import MIGRATIONS, VERSION

Statement = tuple[str, Sequence[Any]]

EMPTY_THE_LOG = "PRAGMA wal_checkpoint(TRUNCATE)"
"""Deleted text lingers in the write-ahead log until this is run."""


class NewRow(NamedTuple):
    table: str
    columns: dict[str, Any]


class Write(NamedTuple):
    """Statements that are run together, unless the query `only_if` gives a false value just before."""

    statements: Iterable[Statement]
    only_if: Statement | None = None


class Connection(Protocol):
    def read(self, query: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]: ...

    def write(self, *statements: Statement, only_if: Statement | None = None) -> bool:
        """Run a `Write` in one transaction. Return False if its condition failed."""


class Discarding:
    """A connection that reads as usual, and discards every write."""

    def __init__(self, database: Connection) -> None:
        self._database = database

    def read(self, query: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        return self._database.read(query, values)

    def write(self, *statements: Statement, only_if: Statement | None = None) -> bool:
        return True


class StoreError(Exception):
    """A failure of the store. The message is for the user."""


class Damaged(StoreError):
    pass


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise Damaged(f"The store {path} is damaged. `lcs serve` sets it aside and starts a new one.") from error
        remedy = "Check its permissions, its disk and what else has it open, or set LITTLE_CODER_STATE_DIR."
        raise StoreError(f"The store {path} cannot be used: {error}. {remedy}") from error


class Database:
    """The open file. Every failure is a StoreError."""

    def __init__(self, path: Path, patience: float = 5.0) -> None:
        self.path = path
        with explained(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():  # closing a file that SQLite has open would drop its locks
                path.touch(mode=0o600)
            self.connection = connect(path, patience)

    def read(self, query: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        with explained(self.path):
            return self.connection.execute(query, values).fetchall()

    def write(self, *statements: Statement, only_if: Statement | None = None) -> bool:
        with explained(self.path):
            return commit(self.connection, Write(statements, only_if))

    def check(self) -> None:
        if self.read("PRAGMA quick_check")[0][0] != "ok":
            raise Damaged(f"The store {self.path} is damaged. Move it away, and lcs starts a new one.")
        self.write((f"PRAGMA user_version = {VERSION}", ()))

    def close(self) -> None:
        self.connection.close()


def connect(path: Path | str, patience: float = 0) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=patience, isolation_level=None)
    connection.row_factory = sqlite3.Row
    try:
        if (version := _version(connection)) > VERSION:
            raise StoreError(
                f"The store {path} is from a newer lcs (format {version}; this one reads {VERSION}). "
                "Upgrade lcs, or set LITTLE_CODER_STATE_DIR."
            )
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA secure_delete = ON")
        if version < VERSION:
            connection.execute("PRAGMA journal_mode = WAL")
            commit(connection, Write(_migrations(connection)))
    except BaseException:
        connection.close()
        raise
    return connection


def copy_in_memory(path: Path) -> sqlite3.Connection | None:
    """Copy the store into memory in today's format, without writing to it. Return None if it is unreadable."""
    # Even a reader needs the write-ahead log's index. Where that cannot be made, the file is read without its log.
    for way in ("mode=ro", "immutable=1"):
        memory = connect(":memory:")
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.as_uri()}?{way}", timeout=0, uri=True)) as file:
            file.execute("BEGIN")  # the next line takes the lock, for which a backup would wait for ever
            if _version(file) <= VERSION:
                file.backup(memory)
                commit(memory, Write(_migrations(memory)))
                return memory
        memory.close()
    return None


def insert(table: str, row: dict[str, Any]) -> Statement:
    return f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values())


def insert_for(conversation: str, table: str, row: dict[str, Any], *, on_conflict: str = "REPLACE") -> Statement:
    """Return a statement that adds a row to a conversation, unless that has been forgotten meanwhile."""
    columns, values = ", ".join(row), ", ".join("?" * len(row))
    query = f"INSERT OR {on_conflict} INTO {table} (conversation, {columns}) SELECT id, {values} FROM conversations"
    return f"{query} WHERE id = ?", [*row.values(), conversation]


def update(conversation: str, changes: dict[str, Any], added: dict[str, int] | None = None) -> Statement:
    """Return a statement that sets some of a conversation's columns, and adds to others."""
    added = added or {}
    columns = [*(f"{name} = ?" for name in changes), *(f"{name} = coalesce({name}, 0) + ?" for name in added)]
    return f"UPDATE conversations SET {', '.join(columns)} WHERE id = ?", [
        *changes.values(),
        *added.values(),
        conversation,
    ]


def commit(connection: sqlite3.Connection, *writes: Write) -> bool:
    """Run the writes in one transaction. Return False if the condition of any of them failed."""
    has_run_all = True
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for statements, only_if in writes:
            if only_if and not connection.execute(*only_if).fetchone()[0]:
                has_run_all = False
                continue
            for statement in statements:
                connection.execute(*statement)
    return has_run_all


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrations(connection: sqlite3.Connection) -> Iterator[Statement]:
    """Yield the statements lazily, so that the version is read under the lock: others may have just migrated."""
    for migration in MIGRATIONS[_version(connection) :]:
        yield from ((statement, ()) for statement in migration)
    yield f"PRAGMA user_version = {VERSION}", ()
