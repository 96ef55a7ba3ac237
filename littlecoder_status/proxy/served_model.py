"""Answers the watchdog's questions, in the request's own API and with the agent's own key."""

import json
from dataclasses import dataclass

import httpx

from ..dialects.base import EditableDialect, Json, Reader
from ..probes.server import Server
from ..text import excerpt
from ..watchdog.messages import Message
from ..watchdog.model import Reply
from ..watchdog.window import Window
from .answer import is_stream, read_events, read_whole
from .counting import TokenCounter
from .journal import Journal
from .question import Question
from .upstream import Loading, Unreachable, Upstream

SILENCE_SECONDS = 600.0
_BROKE_OFF = "the server broke off"


@dataclass
class ServedModel:
    upstream: Upstream
    question: Question
    dialect: EditableDialect
    server: Server
    window: Window
    counter: TokenCounter
    journal: Journal

    async def count(self, view: list[Message]) -> int:
        return await self.counter.count(view, self.window.tokens)

    async def render(self, view: list[Message]) -> str | None:
        return await self.server.render(self.dialect.as_chat(self.question.body, view))

    async def summarise(self, view: list[Message], output_limit: int) -> Reply:
        """Raises Unreachable if the server is down or loading: the turn fails too, and its retry can do better."""
        body = self.dialect.for_summary(self.dialect.write(self.question.body, view), output_limit)
        body |= self.dialect.extras(body, usage=True, progress=self.server.is_llamacpp)
        reader = self.dialect.reader()
        try:
            await self._ask(body, reader)
        except httpx.ReadTimeout:
            reader.reply.error = "the server was silent for ten minutes"
        except (httpx.HTTPError, Unreachable) as error:
            if isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout):
                raise
            reader.reply.error = _BROKE_OFF
        if "Loading model" in (reader.reply.error or ""):
            raise Loading(f"{self.upstream.root} answered: Loading model. Try again when it has finished.")
        if reader.usage.prompt is not None:
            self.journal.response("summary", self.window, reader.usage)
        return reader.reply

    async def _ask(self, body: Json, reader: Reader) -> None:
        async with self.upstream.send(self.question.request, json.dumps(body).encode(), SILENCE_SECONDS) as answer:
            if is_stream(answer):
                async for _ in read_events(answer, reader):
                    pass
            else:
                await read_whole(answer, reader)
        if error := reader.reply.error:
            reader.reply.error = f"the server answered {excerpt(error, 160)}"
        elif not reader.finished and reader.usage.output is None:
            reader.reply.error = _BROKE_OFF

    def share(self, tokens: int) -> str:
        return "an estimated " * self.counter.estimated + self.window.percent(tokens)
