"""Answers the watchdog's questions, in the request's own API and with the agent's own key."""

import copy
import json
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import httpx

from ..answer import read_to_the_end
from ..dialects import CHAT, MESSAGES
from ..dialects.base import Reader
from ..dialects.values import Json
from ..status import COMPACTING, READING_AHEAD
from ..store.events import EventKind
from ..store.records import ResponseKind
from ..text import excerpt
from ..upstream import Loading, Route, Unreachable
from ..watchdog.cache.cache_miss import SLACK_CHARACTERS
from ..watchdog.messages import Message
from ..watchdog.meter import Usage
from ..watchdog.model import Reply
from ..watchdog.window import FEWEST_TOKENS_TO_ASK_FOR
from .counting import Reported, TokenCounter
from .draft import Draft
from .turn import Attempt

SILENCE_SECONDS = 600.0
_BROKE_OFF = "the server broke off"


class ServedModel:
    """This is the `Model` of `watchdog/model.py`, on the attempt's server."""

    def __init__(self, attempt: Attempt, last: Reported | None = None) -> None:
        self._turn = attempt.turn
        self._server = attempt.server
        self._window = attempt.window
        self._draft = attempt.draft
        vocabulary = attempt.turn.service.settings.vocabulary_path
        self.counter = TokenCounter(attempt.draft, attempt.server, attempt.window.tokens, last, vocabulary)

    def with_draft(self, draft: Draft) -> "ServedModel":
        """Give the same model with another opening."""
        if (draft.prompt.system, draft.tool_forms) == (self._draft.prompt.system, self._draft.tool_forms):
            return self
        other = copy.copy(self)
        other._draft = draft
        other.counter = self.counter.with_draft(draft)
        return other

    @property
    def last_read(self) -> list[Message] | None:
        return self._turn.memory.last_read

    async def count(self, view: list[Message]) -> int:
        return await self.counter.count(view)

    async def render(self, view: list[Message]) -> str | None:
        return await self._server.render(self._draft.as_chat(view))

    async def summarise(self, view: list[Message], output_limit: int) -> Reply:
        self._turn.on_wait()
        with self._showing(COMPACTING):
            body = self._draft.dialect.for_summary(self._draft.with_view(view), output_limit)
            answer = await self._ask(body | await self._no_thinking(view), view, "summary")
        if (answer.usage.output or 0) >= output_limit:  # llama.cpp's Responses API calls every reply complete
            answer.reply.stopped_short = True
        return answer.reply

    async def read_ahead(self, view: list[Message]) -> Usage:
        """Have llama-server take the prompt into its cache. A checkpoint then lies just inside its last message."""
        dialect = self._draft.dialect
        body = dialect.for_summary(self._draft.with_view(view), FEWEST_TOKENS_TO_ASK_FOR)
        options = dialect.llamacpp_options(body, {"add_generation_prompt": False, "ignore_eos": True})
        answer = await self._ask(body | options, view, "checkpoint")
        self._log_any_failure(answer)
        return answer.usage

    def _log_any_failure(self, answer: Reader) -> None:
        if answer.reply.error:
            self._turn.journal.log_once(EventKind.IDLE_WORK, f"Reading ahead failed: {answer.reply.error}.")

    async def read_text_ahead(self, text: str) -> None:
        """Have llama-server read the beginning of a rendered prompt. That puts a checkpoint inside a message."""
        reader = CHAT.reader()  # this route reports its timings and errors as chat completions do
        self._turn.on_own_request(reader)
        route = replace(self._draft.request.route, path=f"{self._server.prefix}/completion")
        body = {"model": self._server.model, "prompt": text, "n_predict": FEWEST_TOKENS_TO_ASK_FOR, "ignore_eos": True}
        try:
            await self._send(route, body | {"stream": True, "return_progress": True} | self._turn.slot, reader)
        except (httpx.HTTPError, Unreachable):
            reader.reply.error = _BROKE_OFF
        self._log_any_failure(reader)

    async def place_checkpoints(self, view: list[Message], beginnings: list[list[Message]]) -> tuple[Usage, ...]:
        """Read these beginnings of the view ahead. The request that follows has that much less to read."""
        if not (self._server.is_llamacpp and self._turn.occasion.places_checkpoints):
            return ()
        read = []
        for beginning in beginnings:
            if self._server.learnt.needs_checkpoints is not False and await self._begins(view, beginning):
                self._turn.on_wait()
                with self._showing(READING_AHEAD):
                    read.append(await self.read_ahead(beginning))
        return tuple(read)

    async def _begins(self, whole: list[Message], part: list[Message]) -> bool:
        """Some templates write a turn otherwise when a user's message follows it."""
        rendered = await self.render(whole)
        beginning = await self.render(part)
        return bool(rendered and beginning and rendered.startswith(beginning[:-SLACK_CHARACTERS]))

    def _showing(self, activity: str) -> AbstractContextManager[None]:
        if self._turn.occasion.shows:
            return nullcontext()
        return self._turn.journal.showing(lambda: activity, at_once=True)

    async def _no_thinking(self, view: list[Message]) -> Json:
        """Some templates say at their start whether to think, and there a change would lose the cache."""
        if not self._server.is_llamacpp:
            return {}
        chat = self._draft.as_chat(view)
        switched_off = {"chat_template_kwargs": (chat.get("chat_template_kwargs") or {}) | {"enable_thinking": False}}
        usual = await self._server.render(chat)
        without = await self._server.render(chat | switched_off)
        keeps_the_cache = usual and without and usual != without and without.startswith(usual[:-SLACK_CHARACTERS])
        return {"reasoning_budget_tokens": 0} | (switched_off if keeps_the_cache else {})

    async def _ask(self, body: Json, view: list[Message], kind: ResponseKind) -> Reader:
        """Raises Unreachable if the server is down or loading: the turn fails too, and its retry can do better."""
        dialect = self._draft.dialect
        reader = dialect.reader()
        self._turn.on_own_request(reader)
        body = body | self._turn.slot
        extras = dialect.extras(body, progress=self._server.is_llamacpp)
        try:
            await self._send(self._draft.request.route, body | extras, reader)
        except httpx.ReadTimeout:
            reader.reply.error = "the server was silent for ten minutes"
        except (httpx.HTTPError, Unreachable) as error:
            if isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout):
                raise
            reader.reply.error = _BROKE_OFF
        finally:
            if self._server.learnt.counts_cache_twice and dialect is MESSAGES:
                reader.usage.take_the_cache_out_of_the_input()
            if reader.usage.prompt is not None and self._turn.occasion.is_counted:
                self._turn.journal.response(kind, reader.usage, time.monotonic() - reader.sent_at, self._window)
                self._turn.memory.learn_from(reader, view, self._server)
        if "Loading model" in (reader.reply.error or ""):
            raise Loading(
                f"{self._turn.service.upstream.root} answered: Loading model. Try again when it has finished."
            )
        return reader

    async def _send(self, route: Route, body: Json, reader: Reader) -> None:
        raw = json.dumps(body).encode()
        async with self._turn.service.upstream.send(route, raw, SILENCE_SECONDS) as answer:
            await read_to_the_end(answer, reader)
        if error := reader.reply.error:
            reader.reply.error = f"the server answered {excerpt(error, 160)}"
        elif not reader.finished and reader.usage.output is None:
            reader.reply.error = _BROKE_OFF
