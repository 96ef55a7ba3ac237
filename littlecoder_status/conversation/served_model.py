"""Answers the watchdog's questions, in the request's own API and with the agent's own key."""

import json
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import httpx

from ..answer import read_to_the_end
from ..dialects import MESSAGES
from ..dialects.base import Reader
from ..dialects.values import Json
from ..status import COMPACTING, READING_AHEAD
from ..store.records import ResponseKind
from ..text import excerpt
from ..upstream import Loading, Unreachable
from ..watchdog.cache_miss import SLACK_CHARACTERS
from ..watchdog.messages import Message
from ..watchdog.meter import Usage
from ..watchdog.model import Reply
from ..watchdog.window import FEWEST_TOKENS_TO_ASK_FOR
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
        with self._showing(COMPACTING):
            body = self.draft.dialect.for_summary(self.draft.with_view(view), output_limit)
            answer = await self._ask(body | await self._no_thinking(view), "summary")
        # llama.cpp's Responses API calls every reply complete.
        answer.reply.stopped_short |= (answer.usage.output or 0) >= output_limit
        return answer.reply

    async def read_ahead(self, view: list[Message]) -> Usage:
        """Have llama-server take the prompt into its cache. A checkpoint then lies just inside its last message."""
        body = self.draft.dialect.for_summary(self.draft.with_view(view), FEWEST_TOKENS_TO_ASK_FOR)
        options = {"add_generation_prompt": False, "ignore_eos": True}
        return (await self._ask(body | self.draft.dialect.llamacpp_options(body, options), "checkpoint")).usage

    async def place_checkpoints(self, beginnings: list[list[Message]]) -> None:
        """The request that follows has that much less to read, so on the whole this costs next to nothing."""
        if not self.server.is_llamacpp or self._turn.occasion in (Occasion.SIDE, Occasion.AGENTS_SUMMARY):
            return
        for view in beginnings:
            if self._turn.memory.needs_checkpoints is not False and await self._begins(self._turn.history.view(), view):
                self._turn.on_wait()
                with self._showing(READING_AHEAD):
                    self._turn.read_ahead.append(await self.read_ahead(view))

    async def _begins(self, whole: list[Message], part: list[Message]) -> bool:
        """Some templates write a turn otherwise when a user's message follows it."""
        rendered, beginning = await self.render(whole), await self.render(part)
        return bool(rendered and beginning and rendered.startswith(beginning[:-SLACK_CHARACTERS]))

    def _showing(self, activity: str) -> AbstractContextManager[None]:
        is_idle = self._turn.occasion is Occasion.IDLE  # then the line says that
        return nullcontext() if is_idle else self.journal.showing(lambda: activity, at_once=True)

    async def _no_thinking(self, view: list[Message]) -> Json:
        """Some templates say at their start whether to think, and there a change would lose the cache."""
        if not self.server.is_llamacpp:
            return {}
        chat = self.draft.as_chat(view)
        switched_off = {"chat_template_kwargs": (chat.get("chat_template_kwargs") or {}) | {"enable_thinking": False}}
        usual, without = await self.server.render(chat), await self.server.render(chat | switched_off)
        keeps_the_cache = usual and without and usual != without and without.startswith(usual[:-SLACK_CHARACTERS])
        return {"reasoning_budget_tokens": 0} | (switched_off if keeps_the_cache else {})

    async def _ask(self, body: Json, kind: ResponseKind) -> Reader:
        """Raises Unreachable if the server is down or loading: the turn fails too, and its retry can do better."""
        dialect, started = self.draft.dialect, time.monotonic()
        reader = self._turn.own_answer = dialect.reader()
        kind = "idle" if self._turn.occasion is Occasion.IDLE else kind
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
        self._turn.learn_from(reader)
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
