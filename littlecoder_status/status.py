"""A stored conversation as its status."""

import time
from typing import Any

from .line import Status, render
from .store.records import Conversation
from .text import about, tokens
from .watchdog.meter import Progress

COMPACTING = "compacting"
READING_AHEAD = "reading"
IDLE_WORK = "idle work"
KEEP_CHECKPOINTS = (
    "Start llama-server with --ctx-checkpoints 128, so that checkpoints last from one compaction to the next. "
    "If it has --checkpoint-min-step, giving that 1024 does nearly as well, and takes no more memory."
)
PAUSE_REMEDY = "Start a new session in the agent, run `lcs clear`, or give the server a larger window."


def activity_of(conversation: Conversation) -> str | None:
    return conversation.activity.text if time.time() < conversation.activity.until else None


def describe_progress(progress: Progress | None) -> str | None:
    if not progress or progress.done >= progress.total:
        return None
    left = "" if progress.seconds_left is None else f", {about(progress.seconds_left)} left"
    return f"reading {progress.done * 100 // progress.total}% of {tokens(progress.total)}{left}"


def _note(conversation: Conversation, *, live: bool) -> str | None:
    """The way out of a pause is shown only on a line that is kept up to date: `lcs status` has a sentence for it."""
    if activity := activity_of(conversation):
        return None if activity == COMPACTING else activity
    if conversation.pending == "compact":
        return "compaction pending"
    if conversation.refusal:
        return f"{conversation.refusal}; see lcs why"
    return "/new, lcs clear or a larger window" if live and conversation.watchdog == "paused" else None


def status_of(conversation: Conversation, *, live: bool = False) -> Status:
    def total(count: int | None) -> int | None:
        return count if conversation.totals.responses else 0

    return Status(
        n_ctx=conversation.serving.n_ctx,
        n_ctx_source=conversation.serving.n_ctx_source,
        watchdog=COMPACTING if activity_of(conversation) == COMPACTING else conversation.watchdog,
        input=total(conversation.totals.input),
        output=total(conversation.totals.output),
        cache_read=total(conversation.totals.cache_read),
        cache_write=total(conversation.totals.cache_write),
        cache_hit=conversation.last_turn.cache_hit,
        responses=conversation.totals.responses,
        context_tokens=conversation.last_turn.context_tokens,
        model=conversation.serving.model,
        thinking=conversation.serving.thinking,
        note=_note(conversation, live=live),
    )


def as_json(conversation: Conversation) -> dict[str, Any]:
    status = status_of(conversation)
    return {
        "line": render(status),
        "input": status.input,
        "output": status.output,
        "cache_read": status.cache_read,
        "cache_write": status.cache_write,
        "cache_hit": status.cache_hit,
        "context_tokens": status.context_tokens,
        "n_ctx": status.n_ctx,
        "n_ctx_source": status.n_ctx_source,
        "context_percent": status.context_percent,
        "model": status.model,
        "thinking": status.thinking,
        "watchdog": status.watchdog,
        "compactions": conversation.totals.compactions,
        "trims": conversation.totals.trims,
    }
