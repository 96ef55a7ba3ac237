"""A request as the agent sent it."""

from dataclasses import dataclass

from aiohttp import web

from ..dialects.base import Dialect, Json
from ..watchdog.messages import Prompt


@dataclass(frozen=True)
class Question:
    request: web.Request
    dialect: Dialect
    body: Json
    prompt: Prompt
