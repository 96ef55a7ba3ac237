"""What all requests to one proxy share."""

import asyncio
import secrets
import traceback
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ..settings import Settings
from ..store import Store
from ..store.records import Conversation
from ..store.resilient import ResilientDatabase
from ..text import excerpt
from ..watchdog.cache_miss import Cause, Sent
from .upstream import Upstream

T = TypeVar("T")

LARGEST_LOG = 1_000_000


@dataclass
class Remembered:
    """A conversation's latest request. It is kept only in memory, to explain a miss of the next."""

    sent: Sent
    at: float
    told: Cause | None = None


class Context:
    def __init__(
        self,
        settings: Settings,
        say: Callable[[str], None],
        *,
        warn: Callable[[str], None] | None = None,
        show: Callable[[Conversation], None] = lambda _: None,
        wrapped: bool = False,
        one_conversation: bool = False,
    ) -> None:
        """`say` gets notices, `warn` our own troubles, and `show` the conversation after each response.

        A `wrapped` proxy serves one agent. With `one_conversation`, all its requests are that, and are only metered.
        """
        self.settings, self.say, self.warn, self.show = settings, say, warn or say, show
        self.wrapped, self.one_conversation = wrapped, one_conversation
        self.run = secrets.token_hex(4)
        self.requests = 0
        self.database = ResilientDatabase(settings.store_path, self.warn)
        self.store = Store(self.database)
        self.upstream = Upstream(settings.upstream)
        self.in_flight: Counter[str] = Counter()
        self.remembered: dict[str, Remembered] = {}
        self.asides: dict[str, int] = {}
        self.last_side_request = 0.0
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._tasks: set[asyncio.Task[Any]] = set()

    def lock(self, conversation: str) -> asyncio.Lock:
        return self._locks.setdefault(conversation, asyncio.Lock())

    def detach(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work that outlives the request that started it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # its requester may be gone
        return task

    @contextmanager
    def surviving(self, *passed_on: type[Exception]) -> Iterator[None]:
        """A fault in our own logic must not end the agent's run."""
        try:
            yield
        except passed_on:
            raise
        except Exception as error:
            self.log(traceback.format_exc())
            fault = excerpt(f"{type(error).__name__}: {error}", 200)
            self.warn(f"lcs failed ({fault}) and is forwarding regardless. Details are in {self.settings.log_path}.")

    def log(self, text: str) -> None:
        path = self.settings.log_path
        with suppress(OSError):
            path.touch(mode=0o600)
            with path.open(
                "w" if path.stat().st_size > LARGEST_LOG else "a", encoding="utf-8", errors="replace"
            ) as log:
                print(datetime.now().isoformat(" ", "seconds"), text, file=log)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.upstream.aclose()
        self.database.close()
