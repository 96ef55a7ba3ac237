"""The requests that lcs makes for itself, in the agent's own API and with its key."""

import copy
import json
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import httpx

from ..dialects import CHAT
from ..dialects.reader import Reader
from ..dialects.values import Json
from ..status import COMPACTING, READING_AHEAD
from ..store.events import EventKind
from ..store.records import ResponseKind
from ..text import excerpt
from ..upstream import Loading, Route, Unreachable, read_to_the_end
from ..watchdog.cache.cache_miss import SLACK_CHARACTERS
from ..watchdog.messages import Message
from ..watchdog.meter import Usage
from ..watchdog.model import Reply
from ..watchdog.window import FEWEST_TOKENS_TO_ASK_FOR
from .counting import Reported, TokenCounter
from .draft import Draft
from .scope import Scope
from .turn import Attempt

SILENCE_SECONDS = 600.0
SHORTEST_THOUGHT = 8
"""In tokens. Older llama-servers ignore a budget that is smaller than the template's own start of a thought."""
_BROKE_OFF = "the server broke off"


@dataclass(frozen=True)
class LastRead:
    """The view that the server read last, for a turn or for lcs itself. It should be in the cache."""

    view: list[Message]
    usage: Usage


def remember_what_was_read(scope: Scope, attempt: Attempt, view: list[Message], reader: Reader) -> None:
    scope.memory.put(LastRead(view, reader.usage), attempt.draft.request.size)
    if reader.made_a_checkpoint is not None:
        attempt.server.learnt.needs_checkpoints = reader.made_a_checkpoint


class ServedModel:
    """The `Model` of `watchdog/model.py`, on the attempt's server."""

    def __init__(self, scope: Scope, attempt: Attempt, last: Reported | None = None) -> None:
        self._scope = scope
        self._attempt = attempt
        self._server = attempt.server
        self._draft = attempt.draft
        vocabulary = scope.settings.vocabulary_path
        self.counter = TokenCounter(attempt.draft, attempt.server, attempt.window.tokens, last, vocabulary)

    def with_draft(self, draft: Draft) -> "ServedModel":
        """Return the same model with another opening."""
        if (draft.prompt.system, draft.tool_forms) == (self._draft.prompt.system, self._draft.tool_forms):
            return self
        other = copy.copy(self)
        other._draft = draft
        other.counter = self.counter.with_draft(draft)
        return other

    @property
    def last_read(self) -> list[Message] | None:
        last = self._scope.memory.get(LastRead)
        return last.view if last else None

    async def count(self, view: list[Message]) -> int:
        return await self.counter.count(view)

    async def render(self, view: list[Message]) -> str | None:
        return await self._server.render(self._draft.as_chat(view))

    async def summarise(self, view: list[Message], output_limit: int) -> Reply:
        self._scope.on_wait()
        with self._showing(COMPACTING):
            body = self._draft.dialect.for_summary(self._draft.with_view(view), output_limit)
            if self._server.traits.has_a_thinking_budget:
                body = self._draft.dialect.with_thinking_budget(body, SHORTEST_THOUGHT)
            no_thinking = await self._server.options_against_thinking(self._draft.as_chat(view), SLACK_CHARACTERS)
            reader = await self._ask(body | no_thinking, view, "summary")
        if (reader.usage.output or 0) >= output_limit:  # llama.cpp's Responses API calls every reply complete
            reader.reply.stopped_short = True
        return reader.reply

    async def read_ahead(self, view: list[Message]) -> Usage:
        """Have llama-server take the prompt into its cache. A checkpoint then lies just inside its last message."""
        dialect = self._draft.dialect
        body = dialect.for_summary(self._draft.with_view(view), FEWEST_TOKENS_TO_ASK_FOR)
        options = dialect.llamacpp_options(body, {"add_generation_prompt": False, "ignore_eos": True})
        reader = await self._ask(body | options, view, "checkpoint")
        self._log_any_failure(reader)
        return reader.usage

    def _log_any_failure(self, reader: Reader) -> None:
        if reader.reply.error:
            self._scope.journal.log_once(EventKind.IDLE_WORK, f"Reading ahead failed: {reader.reply.error}.")

    async def read_text_ahead(self, text: str) -> None:
        """Have llama-server read the beginning of a rendered prompt. That puts a checkpoint inside a message."""
        reader = CHAT.reader()  # this route reports its timings and errors as chat completions do
        self._scope.own_responses.append(reader)
        route = replace(self._draft.request.route, path=f"{self._server.prefix}/completion")
        body = {"model": self._server.model, "prompt": text, "n_predict": FEWEST_TOKENS_TO_ASK_FOR, "ignore_eos": True}
        try:
            await self._send(route, body | {"stream": True, "return_progress": True} | self._attempt.turn.slot, reader)
        except (httpx.HTTPError, Unreachable):
            reader.reply.error = _BROKE_OFF
        self._log_any_failure(reader)

    async def place_checkpoints(self, view: list[Message], beginnings: list[list[Message]]) -> tuple[Usage, ...]:
        """Read these beginnings of the view ahead. The request that follows has that much less to read."""
        if not (self._server.traits.reads_ahead and self._scope.occasion.places_checkpoints):
            return ()
        read = []
        for beginning in beginnings:
            if self._server.learnt.needs_checkpoints is not False and await self._begins(view, beginning):
                self._scope.on_wait()
                with self._showing(READING_AHEAD):
                    read.append(await self.read_ahead(beginning))
        return tuple(read)

    async def _begins(self, whole: list[Message], part: list[Message]) -> bool:
        """Return whether the part begins the whole. Some templates write a turn otherwise when a user's follows it."""
        rendered = await self.render(whole)
        beginning = await self.render(part)
        return bool(rendered and beginning and rendered.startswith(beginning[:-SLACK_CHARACTERS]))

    def _showing(self, activity: str) -> AbstractContextManager[None]:
        if self._scope.occasion.shows:
            return nullcontext()
        return self._scope.journal.showing(lambda: activity, at_once=True)

    async def _ask(self, body: Json, view: list[Message], kind: ResponseKind) -> Reader:
        """Send a request. Raise Unreachable if the server is down or loading, as the turn then fails too."""
        dialect = self._draft.dialect
        reader = dialect.reader()
        self._scope.own_responses.append(reader)
        body = body | self._attempt.turn.slot
        extras = dialect.extras(body, progress=self._server.traits.reports_progress)
        try:
            await self._send(self._draft.request.route, body | extras, reader)
        except httpx.ReadTimeout:
            reader.reply.error = "the server was silent for ten minutes"
        except (httpx.HTTPError, Unreachable) as error:
            if isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout):
                raise
            if not await self._scope.service.upstream.is_up():
                raise self._scope.service.upstream.unreachable(error) from error
            reader.reply.error = _BROKE_OFF
        finally:
            if self._server.learnt.counts_cache_twice and dialect.counts_cache_apart:
                reader.usage.take_the_cache_out_of_the_input()
            if reader.usage.prompt is not None and self._scope.occasion.is_counted:
                self._scope.add_to_the_totals(kind, reader, self._attempt.window)
                remember_what_was_read(self._scope, self._attempt, view, reader)
        if "Loading model" in (reader.reply.error or ""):
            raise Loading(
                f"{self._scope.service.upstream.root} answered: Loading model. Try again when it has finished."
            )
        return reader

    async def _send(self, route: Route, body: Json, reader: Reader) -> None:
        raw = json.dumps(body).encode()
        async with self._scope.service.upstream.send(route, raw, SILENCE_SECONDS) as response:
            await read_to_the_end(response, reader)
        if error := reader.reply.error:
            reader.reply.error = f"the server answered {excerpt(error, 160)}"
        elif not reader.finished and reader.usage.output is None:
            reader.reply.error = _BROKE_OFF
