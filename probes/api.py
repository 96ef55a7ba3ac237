"""Asks the server small JSON questions, with the agent's own key."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from .slow_routes import Result, SlowRoutes

Json = dict[str, Any]

PROBE_SECONDS = 1.5
COUNT_SECONDS = 3.0
COUNT_SECONDS_PER_MEGABYTE = 10.0
LOAD_SECONDS = 600.0
_COUNTING = "counting"
"""All the counting routes share this name, because when one is slow the others are too."""
_INCONCLUSIVE_STATUSES = (401, 403, 408, 429, 500, 502, 503, 504)
"""Errors that may pass. Any other error status means that the server lacks the route."""


@dataclass
class Api:
    """The server's small JSON routes, queried on behalf of one request of the agent's.

    A failure gives an empty result, because every query has a fallback. A list comes under the key "items".
    """

    client: httpx.AsyncClient
    root: str
    credentials: Mapping[str, str]
    slow_routes: SlowRoutes = field(default_factory=SlowRoutes)
    lacking: set[str] = field(default_factory=set)
    """The counting routes that gave no count."""
    unanswered: bool = False
    """Whether a question failed or timed out, so the server may know more than it has said."""
    _results: dict[str, Json] = field(default_factory=dict)
    _has_timed_out: bool = False
    """Whether a route has timed out. The others are then not tried."""

    async def get(self, path: str, seconds: float | None = None) -> Json:
        """Return the route's JSON. Each path is asked only once for this request."""
        if path not in self._results:
            self._results[path] = await self._get(path, seconds or PROBE_SECONDS)
        return self._results[path]

    async def _get(self, path: str, seconds: float) -> Json:
        route = self.root + path
        result = None
        if not self._has_timed_out:
            result = await self.slow_routes.wait_for(route, lambda: self._ask("GET", path), seconds)
        if result is None:
            result = self.slow_routes.late_result(route)
        if result is None:
            self.unanswered = True
            if self.slow_routes.is_slow(route):
                self._has_timed_out = True
        return result or {}

    async def get_afresh(self, path: str) -> Json:
        """Ask again, even if the route is slow. Only idle work does so, as nobody waits for that."""
        return await self._ask("GET", path, seconds=PROBE_SECONDS) or {}

    async def post(self, path: str, body: Json) -> Json:
        text = json.dumps(body)
        seconds = COUNT_SECONDS + COUNT_SECONDS_PER_MEGABYTE * len(text) / 1e6
        return await self.slow_routes.wait_for(_COUNTING, lambda: self._ask("POST", path, text), seconds) or {}

    async def _ask(self, method: str, path: str, body: str | None = None, seconds: float = LOAD_SECONDS) -> Result:
        headers = {**self.credentials, "content-type": "application/json"}
        try:
            response = await self.client.request(
                method, self.root + path, content=body, headers=headers, timeout=seconds
            )
            result = response.json() if response.is_success else None
        except httpx.HTTPError:
            return None
        except (httpx.InvalidURL, ValueError):
            return {}
        if response.status_code in _INCONCLUSIVE_STATUSES:
            return None
        if isinstance(result, list):
            return {"items": result}
        return result if isinstance(result, dict) else {}


def quoted(model: str) -> str:
    """Return a model's name as one segment of a URL, whatever it holds."""
    name = quote(model, safe="", errors="replace")
    return name if name.strip(".") else name.replace(".", "%2E")


def number(value: Any, *keys: str) -> int | None:
    """Return the positive whole number under `keys`. Servers write 0 for a window that they do not know."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is int and value > 0 else None


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
