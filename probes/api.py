"""Small JSON questions to the server, asked with the agent's own key."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx

Json = dict[str, Any]

PROBE_SECONDS = 1.5
COUNT_SECONDS = 30.0


@dataclass(frozen=True)
class Api:
    client: httpx.AsyncClient
    root: str
    credentials: Mapping[str, str]

    async def get(self, path: str, **params: str) -> Json:
        return await self._ask("GET", path, params=params or None, timeout=PROBE_SECONDS, headers=self.credentials)

    async def post(self, path: str, body: Json) -> Json:
        headers = {**self.credentials, "content-type": "application/json"}
        return await self._ask("POST", path, content=json.dumps(body), timeout=COUNT_SECONDS, headers=headers)

    async def _ask(self, method: str, path: str, **options: Any) -> Json:
        """Empty on any failure: every question has a fallback."""
        try:
            response = await self.client.request(method, self.root + path, **options)
            answer = response.json() if response.is_success else None
        except (httpx.HTTPError, ValueError):
            return {}
        return answer if isinstance(answer, dict) else {}


def number(value: Any, *keys: str) -> int | None:
    """The positive whole number under `keys`. Servers write 0 for a window that they do not know."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is int and value > 0 else None


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
