"""What all requests to one proxy share."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from logging.handlers import RotatingFileHandler
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ..run_folder import RunFolder
from ..settings import Settings
from ..store import Store
from ..store.database import Discarding
from ..store.proxies import LAPSES_SECONDS, Proxy
from ..store.records import Conversation
from ..store.resilient import ResilientDatabase
from ..text import excerpt
from ..upstream import Upstream
from .memory import Memories

T = TypeVar("T")

LARGEST_LOG = 1_000_000
CATCH_UP_SECONDS = 1.0


@dataclass(frozen=True)
class Wrapped:
    """The agent that `lcs run` started. Its proxy serves no other."""

    command: str = ""
    metered_only: bool = False
    """Whether it keeps its own compaction, so that all its requests are one conversation."""
    headless: bool = False
    folder: str | None = None
    run_folder: RunFolder | None = None


class Service:
    """One running proxy, apart from its HTTP."""

    def __init__(
        self,
        settings: Settings,
        say: Callable[[str], None],
        *,
        warn: Callable[[str], None] | None = None,
        show: Callable[[Conversation], None] | None = None,
        wrapped: Wrapped | None = None,
    ) -> None:
        """`say` gets notices, `warn` our own troubles, and `show` the conversation after each turn."""
        self.settings = settings
        self.say = say
        self.warn = warn or say
        self.show = show
        self.wrapped = wrapped
        self.run = secrets.token_hex(4)
        self.requests = 0
        self.database = ResilientDatabase(settings.store_path, self.warn)
        self.store = Store(self.database)
        self.discarding_store = Store(Discarding(self.database))
        self.upstream = Upstream(settings.upstream)
        self.in_flight: Counter[str] = Counter()
        self.last_side_request = 0.0
        self.idle_work: asyncio.Task[None] | None = None
        self.tasks: set[asyncio.Task[Any]] = set()
        self.follow_ups: set[asyncio.Task[None]] = set()
        """The tasks that finish a turn once the agent has its reply."""
        self.memories = Memories()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def announce_itself(self) -> None:
        """Let commands know that this proxy is running and with which settings, even after a fault of the store."""
        settings = self.settings.model_dump(mode="json", exclude={"state_dir"})
        agent = self.wrapped.command if self.wrapped else None
        proxy = Proxy(self.run, agent, self.settings.compact_at is not None, settings)

        async def heartbeat() -> None:
            while True:
                await asyncio.sleep(LAPSES_SECONDS / 3)
                self.store.proxies.renew(proxy)

        async def recover_the_store() -> None:
            while True:
                await asyncio.sleep(CATCH_UP_SECONDS)
                self.database.catch_up()

        self.store.proxies.renew(proxy)
        self.detach(heartbeat())
        self.detach(recover_the_store())

    def lock(self, conversation: str) -> asyncio.Lock:
        return self._locks.setdefault(conversation, asyncio.Lock())

    def count_a_request(self) -> None:
        """Count a request that keeps the model busy. Idle work gives way to it."""
        self.requests += 1
        self.stop_idle_work()

    def stop_idle_work(self) -> None:
        if self.idle_work:
            self.idle_work.cancel()
        self.idle_work = None

    def detach(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run work that outlives the request that started it."""
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # its requester may be gone
        return task

    def follow_up(self, work: Coroutine[Any, Any, None]) -> None:
        task = self.detach(work)
        self.follow_ups.add(task)
        task.add_done_callback(self.follow_ups.discard)

    @contextmanager
    def surviving(self, *passed_on: type[Exception]) -> Iterator[None]:
        """Log and swallow a fault in lcs's own logic, which must not end the agent's run."""
        try:
            yield
        except passed_on:
            raise
        except Exception as error:
            fault = self.log_a_fault(error)
            self.warn(f"lcs failed ({fault}) and is forwarding regardless. Details are in {self.settings.log_path}.")

    def log_a_fault(self, error: Exception) -> str:
        """Write the traceback to the log file, and return the fault in a few words."""
        path = self.settings.log_path
        log = logging.Logger("lcs")
        with suppress(OSError):
            path.touch(mode=0o600)
            handler = RotatingFileHandler(path, maxBytes=LARGEST_LOG, backupCount=1, encoding="utf-8", errors="replace")
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
            log.addHandler(handler)
            log.exception("lcs failed")
            handler.close()
            path.chmod(0o600)  # it is a new file if the log was rotated
        return excerpt(f"{type(error).__name__}: {error}", 200)

    async def close(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await self.upstream.aclose()
        self.store.proxies.remove(self.run)
        self.database.close()
