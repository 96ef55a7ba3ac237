"""After each response, records what made it slow. Only causes and short excerpts reach the store."""

import time
from dataclasses import replace

from ..dialects.base import EditableDialect
from ..probes.server import Server
from ..probes.tokenizer import BYTES_PER_TOKEN
from ..store.records import Conversation, Event
from ..text import about, excerpt, printable, tokens
from ..watchdog.cache_miss import Cause, Sent, cause_despite_growth, change_between, tokens_lost
from ..watchdog.files import repeated_reads
from ..watchdog.history import History
from ..watchdog.messages import byte_length, size_of
from ..watchdog.meter import Usage
from .context import Context, Remembered
from .question import Question

COSTLY_TOKENS, COSTLY_SECONDS = 1000, 5
HEAVY_START = 0.25
MOST_REMEMBERED = 32


class Diagnosis:
    def __init__(self, context: Context, question: Question, server: Server, before: Conversation) -> None:
        """`before` is the conversation as it was before this response."""
        self._context, self._question, self._server, self._before = context, question, server, before

    async def run(self, history: History, usage: Usage) -> None:
        if not usage.prompt:
            return
        now = Sent(replace(self._question.prompt, messages=history.view()), history.compaction, usage.prompt)
        remembered = self._context.remembered
        earlier = remembered.pop(self._before.id, None)
        remembered[self._before.id] = Remembered(now, time.time())
        if len(remembered) > MOST_REMEMBERED:
            del remembered[next(iter(remembered))]

        if not self._before.turns:
            self._weigh_the_start(now)
        for path, size in repeated_reads(history, self._before.base_length):
            self._record("reread", excerpt(path, 200), round(size / BYTES_PER_TOKEN))
        if usage.cache_read is not None:
            await self._explain_any_miss(earlier, now, usage, usage.cache_read)

    def _weigh_the_start(self, now: Sent) -> None:
        prompt, window = now.prompt, self._before.n_ctx or 0
        whole = byte_length(prompt.system) + byte_length(prompt.tools) + size_of(prompt.messages)
        system, tools = (now.tokens * byte_length(part) // whole for part in (prompt.system, prompt.tools))
        if window and system + tools >= HEAVY_START * window:
            parts = f"about {tokens(system)} tokens of system prompt and {tokens(tools)} of tools"
            self._record("cold", f"{parts}, {(system + tools) / window:.0%} of the window", system + tools)

    async def _explain_any_miss(self, earlier: Remembered | None, now: Sent, usage: Usage, cached: int) -> None:
        earlier_tokens = earlier.sent.tokens if earlier else self._before.base_tokens
        if not tokens_lost(earlier_tokens, now, cached, only_grew=True):
            return
        change = change_between(earlier.sent, now) if earlier else None
        if not (lost := tokens_lost(earlier_tokens, now, cached, only_grew=change is None)):
            return
        cause, text = change or await self._unchanged(earlier, now)
        seconds = usage.prompt_ms / 1000 * lost / usage.input if usage.prompt_ms and usage.input else None
        self._record(f"miss:{cause}", text, lost, seconds)
        costly = lost >= COSTLY_TOKENS or (seconds or 0) >= COSTLY_SECONDS
        if costly and cause != "compaction":
            if not (earlier and earlier.told == cause):  # once, for a cause that recurs on every turn
                cost = f"{tokens(lost)} tokens" + (f" ({about(seconds)})" if seconds else "")
                self._context.say(f"Cache miss: {cost} read again. {printable(text)} See `lcs why`.")
            if latest := self._context.remembered.get(self._before.id):
                latest.told = cause

    async def _unchanged(self, earlier: Remembered | None, now: Sent) -> tuple[Cause, str]:
        if not earlier:
            return "undecided", "The evidence does not decide: this lcs process has no copy of the request before."
        dialect, body = self._question.dialect, self._question.body
        rendered = [
            await self._server.render(dialect.as_chat(body, sent.prompt.messages))
            if isinstance(dialect, EditableDialect)
            else None
            for sent in (earlier.sent, now)
        ]
        other = self._context.store.other_active_since(self._before.id, earlier.at)
        side = "a side request of the agent's" if self._context.last_side_request > earlier.at else None
        return cause_despite_growth(earlier.sent, now, rendered, f'"{other.title}"' if other else side)

    def _record(self, kind: str, text: str, count: int, seconds: float | None = None) -> None:
        event = Event(self._before.turns + 1, kind, printable(text), count, seconds)
        self._context.store.add_event(self._before.id, event)
