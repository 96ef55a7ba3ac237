"""Waits for a route of the server's once. A route that was slow is from then on asked in the background."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

Answer = dict[str, Any] | None
"""None if the server gave none."""


class Patience:
    """Lasts as long as the proxy."""

    def __init__(self) -> None:
        self._slow: dict[str, Answer] = {}
        """By route, with the last answer that came too late."""
        self._asking: dict[asyncio.Task[Answer], str] = {}

    async def wait_for(self, route: str, question: Callable[[], Awaitable[Answer]], seconds: float) -> Answer:
        """None if the route is slow."""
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
