"""Small JSON questions to the server, asked with the agent's own key."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from .patience import Answer, Patience

Json = dict[str, Any]

PROBE_SECONDS = 1.5
COUNT_SECONDS = 3.0
COUNT_SECONDS_PER_MEGABYTE = 10.0
LOAD_SECONDS = 600.0
_COUNTING = "counting"
"""Stands for all the counting routes, since they hang together."""
_SAYS_NOTHING = (401, 403, 408, 429, 500, 502, 503, 504)
"""With any other status, the server has said that it lacks the route."""


@dataclass
class Api:
    """Lasts for one request of the agent's. An answer is empty on any failure, as every question has a fallback.

    An answer that is a list comes under the key "items".
    """

    client: httpx.AsyncClient
    root: str
    credentials: Mapping[str, str]
    patience: Patience = field(default_factory=Patience)
    lacking: set[str] = field(default_factory=set)
    """The counting routes that gave no count."""
    unanswered: bool = False
    """A question about the server failed or was too slow, so it may know more than it has said."""
    _answers: dict[str, Json] = field(default_factory=dict)
    _is_silent: bool = False
    """One route hangs, so the others are not tried."""

    async def get(self, path: str, seconds: float | None = None) -> Json:
        if path not in self._answers:
            route = self.root + path
            answer = None
            if not self._is_silent:
                answer = await self.patience.wait_for(route, lambda: self._ask("GET", path), seconds or PROBE_SECONDS)
            answer = self.patience.late_answer(route) if answer is None else answer
            self._is_silent |= answer is None and self.patience.is_slow(route)
            self.unanswered |= answer is None
            self._answers[path] = answer or {}
        return self._answers[path]

    async def get_afresh(self, path: str) -> Json:
        """For idle work, which nobody waits for."""
        return await self._ask("GET", path, seconds=PROBE_SECONDS) or {}

    async def post(self, path: str, body: Json) -> Json:
        text = json.dumps(body)
        seconds = COUNT_SECONDS + COUNT_SECONDS_PER_MEGABYTE * len(text) / 1e6
        return await self.patience.wait_for(_COUNTING, lambda: self._ask("POST", path, text), seconds) or {}

    async def _ask(self, method: str, path: str, body: str | None = None, seconds: float = LOAD_SECONDS) -> Answer:
        headers = {**self.credentials, "content-type": "application/json"}
        try:
            response = await self.client.request(
                method, self.root + path, content=body, headers=headers, timeout=seconds
            )
            answer = response.json() if response.is_success else None
        except httpx.HTTPError:
            return None
        except (httpx.InvalidURL, ValueError):
            return {}
        if response.status_code in _SAYS_NOTHING:
            return None
        if isinstance(answer, list):
            return {"items": answer}
        return answer if isinstance(answer, dict) else {}


def quoted(model: str) -> str:
    """A model's name as one piece of a URL, whatever it holds."""
    name = quote(model, safe="", errors="replace")
    return name if name.strip(".") else name.replace(".", "%2E")


def number(value: Any, *keys: str) -> int | None:
    """The positive whole number under `keys`. Servers write 0 for a window that they do not know."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is int and value > 0 else None


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
