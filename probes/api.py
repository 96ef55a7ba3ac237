"""Small JSON questions to the server, asked with the agent's own key."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

Json = dict[str, Any]

PROBE_SECONDS = 1.5
COUNT_SECONDS = 30.0
LOAD_SECONDS = 600.0


@dataclass
class Api:
    """Lasts for one request of the agent's. An answer is empty on any failure, as every question has a fallback.

    An answer that is a list comes under the key "items".
    """

    client: httpx.AsyncClient
    root: str
    credentials: Mapping[str, str]
    lacking: set[str] = field(default_factory=set)
    """The counting routes that gave no count."""
    _answers: dict[str, Json] = field(default_factory=dict)
    _silent: bool = False

    async def get(self, path: str, seconds: float = PROBE_SECONDS) -> Json:
        if path not in self._answers:
            self._answers[path] = {} if self._silent else await self._ask("GET", path, None, seconds)
        return self._answers[path]

    async def get_afresh(self, path: str) -> Json:
        return await self._ask("GET", path, None, PROBE_SECONDS)

    async def post(self, path: str, body: Json) -> Json:
        return await self._ask("POST", path, json.dumps(body), COUNT_SECONDS)

    async def _ask(self, method: str, path: str, body: str | None, seconds: float) -> Json:
        headers = {**self.credentials, "content-type": "application/json"}
        try:
            response = await self.client.request(
                method, self.root + path, content=body, headers=headers, timeout=seconds
            )
            answer = response.json() if response.is_success else None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            self._silent |= isinstance(error, httpx.ConnectError | httpx.TimeoutException)
            return {}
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
