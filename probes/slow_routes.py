"""Keeps a server's slow route from delaying more than one request."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

Answer = dict[str, Any] | None
"""The server's JSON, or None if it gave no answer."""


class SlowRoutes:
    """Routes that timed out. They are queried in the background, until they answer in time again."""

    def __init__(self) -> None:
        self._slow: dict[str, Answer] = {}
        """Maps each slow route to its last answer that came too late."""
        self._asking: dict[asyncio.Task[Answer], str] = {}

    async def wait_for(self, route: str, question: Callable[[], Awaitable[Answer]], seconds: float) -> Answer:
        """Returns the answer, or None if the route times out now or is known to be slow."""
        if route in self._slow:
            if route not in self._asking.values():
                self._start(route, question, seconds)
            return None
        asking = self._start(route, question, seconds)
        await asyncio.wait([asking], timeout=seconds)
        if asking.done():
            return asking.result()
        self._slow.setdefault(route, None)
        return None

    def is_slow(self, route: str) -> bool:
        return route in self._slow

    def late_answer(self, route: str) -> Answer:
        return self._slow.get(route)

    def _start(self, route: str, question: Callable[[], Awaitable[Answer]], seconds: float) -> asyncio.Task[Answer]:
        async def ask() -> Answer:
            started = time.monotonic()
            answer = await question()
            if time.monotonic() - started < seconds:
                self._slow.pop(route, None)
            else:
                self._slow[route] = answer or self._slow.get(route)
            return answer

        asking = asyncio.create_task(ask())
        self._asking[asking] = route
        asking.add_done_callback(self._asking.pop)
        return asking

    async def close(self) -> None:
        for asking in self._asking:
            asking.cancel()
        await asyncio.gather(*self._asking, return_exceptions=True)
