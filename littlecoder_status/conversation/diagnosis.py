"""After each response, records what filled its context and what made it slow."""

import time
from collections import Counter
from dataclasses import replace

from ..probes.server import Server
from ..probes.tokenizer import BYTES_PER_TOKEN
from ..store.records import Conversation, Event
from ..text import about, excerpt, printable, tokens
from ..watchdog.cache_miss import (
    Cause,
    Sent,
    cause_despite_growth,
    change_between,
    tokens_lost,
    tokens_lost_before_the_change,
)
from ..watchdog.history import History
from ..watchdog.messages import byte_length, size_of
from ..watchdog.meter import Usage
from ..watchdog.steps import repeated_reads
from .contents import contents_of, tool_sizes
from .draft import Draft
from .service import Service

COSTLY_TOKENS, COSTLY_SECONDS = 1000, 5
HEAVY_START = 0.25


class Diagnosis:
    def __init__(self, service: Service, draft: Draft, server: Server, before: Conversation) -> None:
        """`before` is the conversation as it was before this response."""
        self._service, self._draft, self._server, self._before = service, draft, server, before
        self._memory = service.memory(before.id)

    async def run(self, history: History, usage: Usage, read_ahead: list[Usage]) -> None:
        if not usage.prompt:
            return
        contents = contents_of(self._draft.prompt, history, usage.prompt, usage.output or 0)
        self._service.store.set_contents(self._before.id, contents, of_a_turn=True)
        prompt = replace(self._draft.prompt, messages=self._draft.mended(history.view()))
        now = Sent(prompt, history.handover, self._before.totals.compactions, usage.prompt, time.time())
        earlier, self._memory.last_sent = self._memory.last_sent, now

        if not self._before.turns:
            self._weigh_the_start(now)
        for path, size in repeated_reads(history.transcript, self._before.last_turn.prompt_length):
            self._record("reread", excerpt(path, 200), round(size / BYTES_PER_TOKEN))
        if usage.cache_read is not None:
            self._memory.miss_told = await self._explain_any_miss(earlier, now, _as_one(read_ahead, usage))

    def _weigh_the_start(self, now: Sent) -> None:
        prompt, window = now.prompt, self._before.serving.n_ctx or 0
        whole = byte_length(prompt.system) + byte_length(prompt.tools) + size_of(prompt.messages)
        system, tools = (now.tokens * byte_length(part) // whole for part in (prompt.system, prompt.tools))
        if window and system + tools >= HEAVY_START * window:
            parts = f"about {tokens(system)} tokens of system prompt and {tokens(tools)} of tools"
            text = f"{parts}, {(system + tools) / window:.0%} of the window"
            sizes = Counter(tool_sizes(prompt.tools, prompt.tool_names)).most_common(3)
            if largest := [f"{excerpt(name, 40)} ({tokens(now.tokens * size // whole)})" for name, size in sizes]:
                text += f". The largest tools are {', '.join(largest)}"
            self._record("cold", text, system + tools)

    async def _explain_any_miss(self, earlier: Sent | None, now: Sent, usage: Usage) -> Cause | None:
        """The cause, if the miss was costly enough for a notice."""
        earlier_tokens = earlier.tokens if earlier else self._before.last_turn.prompt_tokens
        cached = usage.cache_read or 0
        if not tokens_lost(earlier_tokens, now, cached, only_grew=True):
            return None
        change = change_between(earlier, now) if earlier else self._change_in_the_store()
        if not (lost := tokens_lost(earlier_tokens, now, cached, only_grew=change is None)):
            return None
        cause, text = change or await self._cause_without_a_change(earlier, now)
        seconds = usage.prompt_ms / 1000 * lost / usage.input if usage.prompt_ms and usage.input else None
        if earlier and cause in ("compaction", "message", "server") and (blame := self._blame(earlier, now, cached)):
            cause, text = "checkpoint", f"{text} {blame}"
        self._record(f"miss:{cause}", text, lost, seconds)
        if cause == "compaction" or (lost < COSTLY_TOKENS and (seconds or 0) < COSTLY_SECONDS):
            return None
        if cause != self._memory.miss_told:  # once, for a cause that recurs on every turn
            cost = f"{tokens(lost)} tokens ({about(seconds)})" if seconds else f"{tokens(lost)} tokens"
            self._service.say(f"Cache miss: {cost} read again. {printable(text)} See `lcs why`.")
        return cause

    def _blame(self, earlier: Sent, now: Sent, cached: int) -> str:
        """What to add if a missing checkpoint made the miss larger than the change."""
        is_hybrid, lost = self._memory.needs_checkpoints, tokens_lost_before_the_change(earlier, now, cached)
        if not lost or not self._server.is_llamacpp or is_hybrid is False or not (is_hybrid or cached):
            return ""
        model = "This model" if is_hybrid else "Most likely this is a hybrid model, which"
        return f"{model} resumes only at a checkpoint, and had none for about {tokens(lost)} tokens before the change."

    def _change_in_the_store(self) -> tuple[Cause, str] | None:
        """For the first request after a restart. Only a compaction or a clear makes a known context unknown."""
        if self._before.last_turn.context_tokens is None:
            return "compaction", "A compaction or a clear replaced the earlier history."
        return None

    async def _cause_without_a_change(self, earlier: Sent | None, now: Sent) -> tuple[Cause, str]:
        if not earlier:
            return "undecided", "The evidence does not decide: this lcs process has no copy of the request before."
        rendered = [await self._server.render(self._draft.as_chat(sent.prompt.messages)) for sent in (earlier, now)]
        other = self._service.store.other_active_since(self._before.id, earlier.at)
        if other and not other.visit.side:
            return cause_despite_growth(earlier, now, rendered, f'"{other.title}"')
        had_a_side_request = other is not None or self._service.last_side_request > earlier.at
        return cause_despite_growth(
            earlier, now, rendered, "a side request of the agent's" if had_a_side_request else None
        )

    def _record(self, kind: str, text: str, count: int, seconds: float | None = None) -> None:
        event = Event(self._before.turns + 1, kind, printable(text), count, seconds, time.time())
        self._service.store.add_event(self._before.id, event)


def _as_one(read_ahead: list[Usage], usage: Usage) -> Usage:
    """What the turn would have cost if the server had not read a part of it beforehand."""
    fresh, cached = sum(ahead.input or 0 for ahead in read_ahead), usage.cache_read or 0
    milliseconds = usage.prompt_ms and usage.prompt_ms + sum(ahead.prompt_ms or 0 for ahead in read_ahead)
    return replace(usage, input=(usage.input or 0) + fresh, cache_read=max(cached - fresh, 0), prompt_ms=milliseconds)
