"""What all requests to one proxy share."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from logging.handlers import RotatingFileHandler
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ..dialects.base import Reader
from ..probes.server import Server
from ..run_folder import RunFolder
from ..settings import Settings
from ..store import Store
from ..store.proxies import LAPSES_SECONDS, Proxy
from ..store.records import Conversation
from ..store.resilient import ResilientDatabase
from ..text import excerpt
from ..upstream import Upstream
from ..watchdog.cache.cache_miss import Cause, Sent
from ..watchdog.history.history import History
from ..watchdog.messages import Message
from ..watchdog.meter import Usage
from ..watchdog.model import Reply
from ..watchdog.window import Window
from .draft import Draft

T = TypeVar("T")

LARGEST_LOG = 1_000_000
MOST_REMEMBERED = 32
MOST_BYTES_OF_HISTORY = 8_000_000


@dataclass(frozen=True)
class Wrapped:
    """This is the agent that `lcs run` started. Its proxy serves no other."""

    command: str = ""
    metered_only: bool = False
    """It keeps its own compaction, and all its requests are one conversation."""
    headless: bool = False
    folder: str | None = None
    run_folder: RunFolder | None = None


@dataclass(frozen=True)
class LastExchange:
    """This is a conversation's latest request, with its reply."""

    conversation: Conversation
    draft: Draft
    unedited: History
    reply: Reply
    server: Server
    window: Window


@dataclass(frozen=True)
class HiddenAttachments:
    """These are the attachments of a history that the model no longer gets, so that the agent need not send them."""

    revision: str | None
    numbers: list[int]
    """The history's first attachment has the number 0."""


@dataclass
class Memory:
    """This is what a proxy knows of a conversation, and is not worth storing."""

    last_exchange: LastExchange | None = None
    last_sent: Sent | None = None
    answered_at: float = 0
    """This is when this proxy last got it a reply."""
    last_read: list[Message] | None = None
    """This is the view that the server read last, for a turn or for lcs itself. It should be in the cache."""
    stored_opening: tuple[str, str, str] | None = None
    """These are the system prompt, the tools and the options that were last stored for a warm start."""
    doubtful_input: int | None = None
    """This is the latest response's input, if that may have held its cached tokens too."""
    miss_told: Cause | None = None
    side_requests_in_a_row: int = 0
    failed_summaries: int = 0
    next_summary_turn: int = 0
    last_error: str | None = None
    """This is what the server said to the latest request, if it refused that."""
    last_usage: Usage | None = None
    """This is what the server reported when it read `last_read`."""
    hidden_attachments: HiddenAttachments | None = None
    told: set[str] = field(default_factory=set)
    """These notices have been given, and are given only once."""

    def learn_from(self, answer: Reader, view: list[Message], server: Server) -> None:
        self.last_read = view
        self.last_usage = answer.usage
        self.last_error = None
        if answer.made_a_checkpoint is not None:
            server.learnt.needs_checkpoints = answer.made_a_checkpoint


class Service:
    """The service is one running proxy, apart from its HTTP."""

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
        self.upstream = Upstream(settings.upstream)
        self.in_flight: Counter[str] = Counter()
        self.last_side_request = 0.0
        self.idle_work: asyncio.Task[None] | None = None
        self.tasks: set[asyncio.Task[Any]] = set()
        self._memories: dict[str, Memory] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def announce_itself(self) -> None:
        """Let commands know that this proxy is running, and with which settings."""
        settings = self.settings.model_dump(mode="json", exclude={"state_dir"})
        agent = self.wrapped.command if self.wrapped else None
        proxy = Proxy(self.run, agent, self.settings.compact_at is not None, settings)

        async def heartbeat() -> None:
            while True:
                await asyncio.sleep(LAPSES_SECONDS / 3)
                self.store.proxies.renew(proxy)

        self.store.proxies.renew(proxy)
        self.detach(heartbeat())

    def memory(self, conversation: str) -> Memory:
        self._memories[conversation] = self._memories.pop(conversation, Memory())  # the most recent comes last
        if len(self._memories) > MOST_REMEMBERED:
            del self._memories[next(iter(self._memories))]
        return self._memories[conversation]

    def let_go_of_old_histories(self) -> None:
        """The latest history is kept whatever its size."""
        size = 0
        for age, memory in enumerate(reversed(self._memories.values())):
            size += memory.last_exchange.draft.request.size if memory.last_exchange else 0
            if age and size > MOST_BYTES_OF_HISTORY:
                memory.last_exchange = None
                memory.last_sent = None
                memory.last_read = None
                memory.stored_opening = None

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

    @contextmanager
    def surviving(self, *passed_on: type[Exception]) -> Iterator[None]:
        """A fault in our own logic must not end the agent's run."""
        try:
            yield
        except passed_on:
            raise
        except Exception as error:
            self._log_the_fault()
            fault = excerpt(f"{type(error).__name__}: {error}", 200)
            self.warn(f"lcs failed ({fault}) and is forwarding regardless. Details are in {self.settings.log_path}.")

    def _log_the_fault(self) -> None:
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

    async def close(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await self.upstream.aclose()
        self.store.proxies.remove(self.run)
        self.database.close()
