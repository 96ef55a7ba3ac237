"""Answers the watchdog's questions, in the request's own API and with the agent's own key."""

import json
import time
from contextlib import nullcontext
from dataclasses import replace

import httpx

from ..dialects import MESSAGES
from ..dialects.base import Reader
from ..dialects.values import Json
from ..status import COMPACTING
from ..store.records import ResponseKind
from ..text import excerpt
from ..upstream import Loading, Unreachable
from ..watchdog.cache_miss import SLACK_CHARACTERS
from ..watchdog.messages import Message
from ..watchdog.meter import Usage
from ..watchdog.model import Reply
from .answer import read_to_the_end
from .counting import Reported, TokenCounter
from .occasion import Occasion
from .turn import Turn

SILENCE_SECONDS = 600.0
_BROKE_OFF = "the server broke off"


class ServedModel:
    def __init__(self, turn: Turn, last: Reported | None = None) -> None:
        assert turn.server
        self._turn, self.service, self.server, self.journal = turn, turn.service, turn.server, turn.journal
        self.draft = replace(turn.draft, mends=True)  # our own requests always are
        vocabulary = turn.service.settings.vocabulary_path
        self.counter = TokenCounter(self.draft, turn.server, turn.journal.window.tokens, last, vocabulary)

    async def count(self, view: list[Message]) -> int:
        return await self.counter.count(view)

    async def render(self, view: list[Message]) -> str | None:
        return await self.server.render(self.draft.as_chat(view))

    async def summarise(self, view: list[Message], output_limit: int) -> Reply:
        self._turn.on_wait()
        is_idle = self._turn.occasion is Occasion.IDLE  # then the line says that
        with nullcontext() if is_idle else self.journal.showing(lambda: COMPACTING, at_once=True):
            body = self.draft.dialect.for_summary(self.draft.with_view(view), output_limit)
            return (await self._ask(body | await self._no_thinking(view))).reply

    async def read_ahead(self, view: list[Message]) -> Usage:
        """Have the server take the prompt into its cache."""
        return (await self._ask(self.draft.dialect.for_summary(self.draft.with_view(view), output_limit=1))).usage

    async def _no_thinking(self, view: list[Message]) -> Json:
        """Some templates say at their start whether to think, and there a change would lose the cache."""
        if not self.server.is_llamacpp:
            return {}
        chat = self.draft.as_chat(view)
        switched_off = {"chat_template_kwargs": (chat.get("chat_template_kwargs") or {}) | {"enable_thinking": False}}
        usual, without = await self.server.render(chat), await self.server.render(chat | switched_off)
        keeps_the_cache = usual and without and usual != without and without.startswith(usual[:-SLACK_CHARACTERS])
        return {"reasoning_budget_tokens": 0} | (switched_off if keeps_the_cache else {})

    async def _ask(self, body: Json) -> Reader:
        """Raises Unreachable if the server is down or loading: the turn fails too, and its retry can do better."""
        dialect, started = self.draft.dialect, time.monotonic()
        reader = dialect.reader()
        kind: ResponseKind = "idle" if self._turn.occasion is Occasion.IDLE else "summary"
        body = body | self._turn.slot
        try:
            await self._send(body | dialect.extras(body, usage=True, progress=self.server.is_llamacpp), reader)
        except httpx.ReadTimeout:
            reader.reply.error = "the server was silent for ten minutes"
        except (httpx.HTTPError, Unreachable) as error:
            if isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout):
                raise
            reader.reply.error = _BROKE_OFF
        finally:
            if self.service.counts_cache_twice and dialect is MESSAGES:
                reader.usage.take_the_cache_out_of_the_input()
            if reader.usage.prompt is not None:
                self.journal.response(kind, reader.usage, time.monotonic() - started)
        if "Loading model" in (reader.reply.error or ""):
            raise Loading(f"{self.service.upstream.root} answered: Loading model. Try again when it has finished.")
        return reader

    async def _send(self, body: Json, reader: Reader) -> None:
        route, raw = self.draft.request.route, json.dumps(body).encode()
        async with self.service.upstream.send(route, raw, SILENCE_SECONDS) as answer:
            await read_to_the_end(answer, reader)
        if error := reader.reply.error:
            reader.reply.error = f"the server answered {excerpt(error, 160)}"
        elif not reader.finished and reader.usage.output is None:
            reader.reply.error = _BROKE_OFF
