"""Keeps a server's slow route from delaying more than one request."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

Result = dict[str, Any] | None
"""The server's JSON, or None if it gave no result."""


class SlowRoutes:
    """Routes that timed out. They are queried in the background, until they respond in time again."""

    def __init__(self) -> None:
        self._slow: dict[str, Result] = {}
        """Each slow route's last result, which came too late."""
        self._asking: dict[asyncio.Task[Result], str] = {}

    async def wait_for(self, route: str, question: Callable[[], Awaitable[Result]], seconds: float) -> Result:
        """Return the result, or None if the route times out now or is known to be slow."""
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

    def late_result(self, route: str) -> Result:
        return self._slow.get(route)

    def _start(self, route: str, question: Callable[[], Awaitable[Result]], seconds: float) -> asyncio.Task[Result]:
        async def ask() -> Result:
            started = time.monotonic()
            result = await question()
            if time.monotonic() - started < seconds:
                self._slow.pop(route, None)
            else:
                self._slow[route] = result or self._slow.get(route)
            return result

        asking = asyncio.create_task(ask())
        self._asking[asking] = route
        asking.add_done_callback(self._asking.pop)
        return asking

    async def close(self) -> None:
        for asking in self._asking:
            asking.cancel()
        await asyncio.gather(*self._asking, return_exceptions=True)
