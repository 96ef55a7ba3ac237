"""After each response, records what filled its context and what made it slow."""

import heapq
import time
from dataclasses import dataclass, replace

from ...store.events import Event, EventKind
from ...store.records import OfferedTool
from ...store.revisions import Revision, RevisionKind
from ...text import about, excerpt, printable, tokens
from ...watchdog.bytes_per_token import TYPICAL_BYTES_PER_TOKEN
from ...watchdog.cache.cache_miss import (
    A_SIDE_REQUEST,
    Cause,
    Sent,
    cause_despite_growth,
    change_between,
    tokens_lost,
    tokens_lost_before_the_change,
)
from ...watchdog.history.steps import repeated_reads
from ...watchdog.messages import byte_length, size_of
from ...watchdog.meter import Usage
from ..scope import Scope
from .contents import ReplyTokens, contents_of, offered_tools, tokens_kept_out
from .reasoning import PrintedReasoning, learn_what_is_printed, reasoning_size
from .record import Recorded

COSTLY_TOKENS = 1000
COSTLY_SECONDS = 5
LARGE_OPENING = 0.25

_REVISIONS: dict[RevisionKind, tuple[Cause, str]] = {
    RevisionKind.COMPACTION: ("compaction", "lcs compacted the earlier history."),
    RevisionKind.CLEAR: ("steering", "You cleared the earlier history, with `lcs clear`."),
    RevisionKind.CORRECTION: ("steering", "You corrected the summary, with `lcs summary --edit`."),
    RevisionKind.UNDO: ("steering", "You took a compaction back, with `lcs compact --undo`."),
    RevisionKind.AGENTS_COMPACTION: ("agent", "The agent compacted its history by itself."),
}
_NO_REASONING = (
    "The chat template would print it. Without it the server reads each reply again, and the model sees steps with "
    "no thought, after which it may stop thinking."
)
_EXPECTED = ("compaction", "steering")
"""The causes that the user has been told of already."""


@dataclass(frozen=True)
class _Previous:
    """The conversation's previous response from this proxy."""

    at: float = 0
    miss_told: Cause | None = None


class Diagnosis:
    def __init__(self, scope: Scope, recorded: Recorded) -> None:
        self._attempt = recorded.attempt
        self._before = recorded.before
        self._usage = recorded.usage
        reply = recorded.exchange.reply.as_message() if recorded.exchange else None
        self._reply = ReplyTokens.of(reply, recorded.usage.output or 0)
        self._service = scope.service
        self._memory = scope.memory
        self._previous = scope.memory.get(_Previous) or _Previous()

    async def run(self) -> None:
        usage = self._usage
        if not usage.prompt:
            return
        draft = self._attempt.draft
        history = self._attempt.history
        tools = offered_tools(self._attempt)
        reply_before = self._memory.get(ReplyTokens) or ReplyTokens()
        self._memory.put(self._reply)
        printed = self._memory.get(PrintedReasoning)
        contents = contents_of(self._attempt, usage.prompt, self._reply, printed)
        kept_out = tokens_kept_out(draft.prompt, history, usage.prompt, tools)
        self._service.store.set_contents(self._before.id, contents, of_a_turn=True, kept_out=kept_out)
        prompt = replace(draft.prompt, messages=draft.mended(history.view()))
        now = Sent(prompt, history.handover, usage.prompt, time.time())
        earlier = self._memory.get(Sent)
        self._memory.put(now, draft.request.size)
        self._memory.put(replace(self._previous, at=now.at))

        if not self._before.turns:
            self._note_a_large_opening(now, [tool for tool in tools if not tool.is_dropped])
        for path, size in repeated_reads(history.transcript, self._before.last_turn.prompt_length):
            self._record(EventKind.REPEATED_READ, excerpt(path, 200), round(size / TYPICAL_BYTES_PER_TOKEN))
        if printed:
            self._note_missing_reasoning(reply_before, printed)
        if usage.cache_read is not None:
            whole_cost = _as_one(self._attempt.fitted.read_ahead, usage)
            self._memory.put(_Previous(now.at, await self._explain_any_miss(earlier, now, whole_cost)))
        if self._reply.reasoning:  # for the next turn, whose prompt is the first that can hold this reasoning
            await learn_what_is_printed(self._memory, self._attempt)

    def _note_missing_reasoning(self, reply: ReplyTokens, printed: PrintedReasoning) -> None:
        """Log a reply that came back without its reasoning. The server's cache ends where that was left out."""
        transcript = self._attempt.turn.transcript
        if not reply.reasoning or not transcript.replies or transcript.names[-1] != self._before.last_turn.relayed:
            return
        sent_back, *later = transcript.messages[transcript.newest_reply :]
        has_a_message_since = any(message.role == "user" for message in later)
        would_be_printed = printed.before_it if has_a_message_since else printed.since_the_last_message
        if would_be_printed and not reasoning_size(sent_back):
            usage = self._usage
            lost = min(reply.text_and_calls, usage.input or reply.text_and_calls)
            seconds = usage.prompt_ms / 1000 * lost / usage.input if usage.prompt_ms and usage.input else None
            self._record(EventKind.MISS, _NO_REASONING, lost, seconds, "reasoning")

    def _note_a_large_opening(self, now: Sent, read: list[OfferedTool]) -> None:
        """Log the opening's size if it is large. `read` has the tools that the model reads."""
        prompt = now.prompt
        window = self._before.serving.n_ctx or 0
        tools_size = sum(tool.size for tool in read)
        whole = byte_length(prompt.system) + tools_size + size_of(prompt.messages)
        system = now.tokens * byte_length(prompt.system) // whole
        tools = now.tokens * tools_size // whole
        if window and system + tools >= LARGE_OPENING * window:
            parts = f"about {tokens(system)} tokens of system prompt and {tokens(tools)} of tools"
            text = f"{parts}, {(system + tools) / window:.0%} of the window"
            largest = heapq.nlargest(3, read, key=lambda tool: tool.size)
            if named := [f"{excerpt(tool.name, 40)} ({tokens(now.tokens * tool.size // whole)})" for tool in largest]:
                text += f". The largest tools are {', '.join(named)}"
            self._record(EventKind.LARGE_OPENING, text, system + tools)

    async def _explain_any_miss(self, earlier: Sent | None, now: Sent, usage: Usage) -> Cause | None:
        """Return the cause, if the miss was costly enough for a notice."""
        earlier_tokens = earlier.tokens if earlier else self._before.last_turn.prompt_tokens
        cached = usage.cache_read or 0
        if not tokens_lost(earlier_tokens, now, cached, only_grew=True):
            return None
        change = self._revision_for_this_turn() or (change_between(earlier, now) if earlier else None)
        if not (lost := tokens_lost(earlier_tokens, now, cached, only_grew=change is None)):
            return None
        cause, text = change or await self._cause_without_a_change(earlier, now)
        seconds = usage.prompt_ms / 1000 * lost / usage.input if usage.prompt_ms and usage.input else None
        if earlier and cause in (*_EXPECTED, "message", "server") and (blame := self._blame(earlier, now, cached)):
            cause = "checkpoint"
            text = f"{text} {blame}"
        self._record(EventKind.MISS, text, lost, seconds, cause)
        if cause in _EXPECTED or (lost < COSTLY_TOKENS and (seconds or 0) < COSTLY_SECONDS):
            return None
        latest = self._memory.get(_Previous) or self._previous  # the turn before may have been diagnosed meanwhile
        if cause != latest.miss_told:  # once, for a cause that recurs on every turn
            cost = f"{tokens(lost)} tokens ({about(seconds)})" if seconds else f"{tokens(lost)} tokens"
            self._service.say(f"Cache miss: {cost} read again. {printable(text)} See `lcs why`.")
        return cause

    def _blame(self, earlier: Sent, now: Sent, cached: int) -> str:
        """Return what to add if a missing checkpoint made the miss larger than the change."""
        is_hybrid = self._attempt.server.learnt.needs_checkpoints
        lost = tokens_lost_before_the_change(earlier, now, cached)
        if not lost or not self._attempt.server.traits.reads_ahead or is_hybrid is False or not (is_hybrid or cached):
            return ""
        model = "This model" if is_hybrid else "Most likely this is a hybrid model, which"
        return f"{model} resumes only at a checkpoint, and had none for about {tokens(lost)} tokens before the change."

    def _revision_for_this_turn(self) -> tuple[Cause, str] | None:
        """Return the cause, if a revision has been made since the last response."""
        lineage = self._service.store.revisions.lineage(self._before.id, self._attempt.conversation.revision)
        return _cause_of(lineage[0]) if lineage and lineage[0].turn > self._before.turns else None

    async def _cause_without_a_change(self, earlier: Sent | None, now: Sent) -> tuple[Cause, str]:
        if self._service.upstream.last_down > self._previous.at:
            return "restart", "The server was down or loading before this request, so it had most likely restarted."
        if not self._previous.at:
            return "resume", "The conversation was resumed, and the server did not have its prompt as it is now."
        if not earlier:
            return "undecided", "The evidence does not decide: this lcs process has no copy of the request before."
        rendered = [
            await self._attempt.server.render(self._attempt.draft.as_chat(sent.prompt.messages))
            for sent in (earlier, now)
        ]
        other = self._service.store.other_active_since(self._before.id, earlier.at)
        if other and not other.visit.side:
            return cause_despite_growth(earlier, now, rendered, f'"{other.title}"')
        had_a_side_request = other is not None or self._service.last_side_request > earlier.at
        return cause_despite_growth(earlier, now, rendered, A_SIDE_REQUEST if had_a_side_request else None)

    def _record(
        self, kind: EventKind, text: str, count: int, seconds: float | None = None, cause: Cause | None = None
    ) -> None:
        event = Event(self._before.turns + 1, kind, printable(text), count, seconds, time.time(), cause)
        self._service.store.add_event(self._before.id, event)


def _cause_of(revision: Revision) -> tuple[Cause, str]:
    if revision.method == "fold":
        return "compaction", "lcs folded finished tasks into their answers."
    return _REVISIONS[revision.kind]


def _as_one(read_ahead: tuple[Usage, ...], usage: Usage) -> Usage:
    """Return what the turn would have cost if the server had not read a part of it beforehand."""
    fresh = sum(ahead.input or 0 for ahead in read_ahead)
    cached = usage.cache_read or 0
    milliseconds = usage.prompt_ms and usage.prompt_ms + sum(ahead.prompt_ms or 0 for ahead in read_ahead)
    return replace(usage, input=(usage.input or 0) + fresh, cache_read=max(cached - fresh, 0), prompt_ms=milliseconds)
