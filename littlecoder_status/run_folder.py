"""The private folder of one `lcs run`, through which a command inside the agent finds that run's conversation.

run         the proxy's id
line.json   the line, for an agent that draws it itself, and the images that it need not send again
pins.json   pins that wait for the conversation's first request
session     the id of the agent's current session, if it tells us
rewound     exists from a rewind in the agent until its next request, if it tells us
unsent.json a resumed conversation as a request, if the agent builds one for us; the proxy deletes it at once
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .line import Status
from .store import Store
from .store.records import Conversation
from .watchdog.messages import digest

T = TypeVar("T")

VARIABLE = "LCS_RUN"
_RETRIES, _RETRY_SECONDS = 5, 0.01


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a private folder, and then delete as much of it as is not in use. Windows deletes nothing that is."""
    import shutil  # these two are slow to load, and `lcs status` needs neither
    import tempfile

    # In early releases of Python 3.11, TemporaryDirectory recurses without end on a folder that is in use.
    folder = tempfile.mkdtemp(prefix="lcs-")
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _retried(action: Callable[[], T]) -> T:
    """Return the action's result. Windows refuses it for as long as another process reads or replaces the file."""
    for _ in range(_RETRIES):
        with suppress(PermissionError):
            return action()
        time.sleep(_RETRY_SECONDS)
    return action()


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def own(cls) -> "RunFolder | None":
        """Return the folder of the run that this process is inside, if there is one."""
        given = os.environ.get(VARIABLE)
        return cls(Path(given)) if given and Path(given, "run").exists() else None

    def open_for(self, run: str) -> None:
        self._write("run", run)

    @property
    def run(self) -> str:
        return self._read("run")

    @property
    def session(self) -> str:
        return self._read("session")

    def conversation(self, store: Store) -> Conversation | None:
        """Return the run's conversation, or None before its first request. A named session follows /new and /resume."""
        session = self.session
        return store.with_header(digest(session)) if session else store.latest(self.run)

    @property
    def is_rewound(self) -> bool:
        return (self.path / "rewound").exists()

    @property
    def status(self) -> Status:
        published = self._read("line.json")
        return Status(**json.loads(published)["status"]) if published else Status(None, "off", context_tokens=None)

    def publish(self, line: dict[str, Any]) -> None:
        self._write("line.json", json.dumps(line))

    @property
    def waiting_pins(self) -> tuple[str, ...]:
        return tuple(json.loads(self._read("pins.json") or "[]"))

    def set_waiting_pins(self, pins: list[str]) -> None:
        self._write("pins.json", json.dumps(pins))

    def take_waiting_pins(self) -> tuple[str, ...]:
        """Return the waiting pins, and delete the files that a new request makes obsolete."""
        pins = self.waiting_pins
        for name in ("pins.json", "rewound", "unsent.json"):
            self._delete(name)
        return pins

    def take_unsent_request(self) -> str:
        """Return the unsent request, or "". Its file is deleted, since it holds the agent's key."""
        if text := self._read("unsent.json"):
            self._delete("unsent.json")
        return text

    def _read(self, name: str) -> str:
        try:
            return _retried(lambda: (self.path / name).read_text(encoding="utf-8"))
        except FileNotFoundError:
            return ""

    def _write(self, name: str, text: str) -> None:
        """Write a file atomically, so that no reader finds half of it. One that is held open is written in place."""
        temporary = self.path / f"{name}.{os.getpid()}.part"
        temporary.write_text(text, encoding="utf-8")
        try:
            _retried(lambda: temporary.replace(self.path / name))
        except PermissionError:
            (self.path / name).write_text(text, encoding="utf-8")
            self._delete(temporary.name)

    def _delete(self, name: str) -> None:
        """Delete a file, or empty it if it is held open."""
        try:
            _retried(lambda: (self.path / name).unlink(missing_ok=True))
        except PermissionError:
            (self.path / name).write_bytes(b"")
