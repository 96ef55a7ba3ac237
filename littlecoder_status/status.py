"""The status of a stored conversation, and the phrases that describe it."""

import time
from typing import Any

from .line import Status, WatchdogState, render
from .store.records import Conversation
from .text import about, fixed, tokens
from .watchdog.meter import Progress, Speed
from .watchdog.model import Reply

COMPACTING = "compacting"
READING_AHEAD = "reading"
IDLE_WORK = "idle work"
KEEP_CHECKPOINTS = (
    "llama-server does not tell how many it keeps. They last from one compaction to the next with "
    "--ctx-checkpoints 128, and nearly as well, in no more memory, with --checkpoint-min-step 1024."
)
PAUSE_CAUSE = "what a compaction has to keep, such as the system prompt, tools and pins, leaves it under 5% to free"
PAUSE_REMEDY = "Start a new session in the agent, run `lcs clear`, or give the server a larger window."


def advice_on_own_compaction(conversation: Conversation) -> str:
    from .watchdog.profiles import profile_named  # slow to load, and `lcs status` needs no profile

    profile = profile_named(conversation.visit.profile)
    agent = profile.name if profile.own_compaction else "the agent"
    remedy = f"set {profile.own_compaction}" if profile.own_compaction else "switch that off in its settings"
    return f"Unless you asked for it, {agent} compacts its history by itself. To leave that to lcs, {remedy}."


def activity_of(conversation: Conversation) -> str | None:
    return conversation.activity.text if time.time() < conversation.activity.until else None


def describe_progress(progress: Progress | None) -> str | None:
    if not progress or progress.done >= progress.total:
        return None
    left = "" if progress.seconds_left is None else f", {about(progress.seconds_left)} left"
    speed = f" at {_per_second(progress.done / progress.seconds)}" if progress.done and progress.seconds else ""
    return f"reading {progress.done * 100 // progress.total}% of {tokens(progress.total)}{speed}{left}"


def describe_reply(progress: Progress | None, speed: Speed, reply: Reply) -> str | None:
    """Describe what the server is doing with a request, and how fast."""
    if speed.writing or reply.text or reply.reasoning or reply.calls:
        return f"writing {_per_second(speed.writing)}, read {_per_second(speed.reading)}"
    return describe_progress(progress)


def describe_speed(speed: Speed) -> str:
    return f"reading {_per_second(speed.reading)}, writing {_per_second(speed.writing)}"


def _per_second(count: float | None) -> str:
    if count is None:
        return "? tok/s"
    return f"{fixed(count, 1) if count < 10 else tokens(round(count))} tok/s"


def is_in_a_loop(conversation: Conversation) -> bool:
    return bool(conversation.repeats) and conversation.last_turn.awaits_tools


def _note(conversation: Conversation, *, live: bool) -> str | None:
    loop = f"loop: same result {conversation.repeats} times" if is_in_a_loop(conversation) else None
    return " · ".join(filter(None, [loop, _activity_note(conversation, live=live)])) or None


def _activity_note(conversation: Conversation, *, live: bool) -> str | None:
    """Return what is happening now. Only a live line has the remedy for a pause, which `lcs status` prints below it."""
    if activity := activity_of(conversation):
        return None if activity == COMPACTING else activity
    if conversation.pending == "compact":
        return "compaction pending"
    if problem := conversation.refusal or conversation.last_turn.ended_by_lcs:
        return f"{problem}; see lcs why"
    return "/new, lcs clear or a larger window" if live and _watchdog_state(conversation) == "paused" else None


def _watchdog_state(conversation: Conversation) -> WatchdogState:
    """Return the watchdog's state now. The proxy may have ended or changed its settings since the latest request."""
    if conversation.proxy_watches is None:
        return "stopped"
    if activity_of(conversation) == COMPACTING:
        return "compacting"
    if conversation.visit.metered_only or not conversation.proxy_watches:
        return "off"
    return "paused" if conversation.watchdog == "paused" else "armed"


def status_of(conversation: Conversation, *, live: bool = False) -> Status:
    def total(count: int | None) -> int | None:
        return count if conversation.totals.responses else 0

    return Status(
        n_ctx=conversation.serving.n_ctx,
        n_ctx_source=conversation.serving.n_ctx_source,
        watchdog=_watchdog_state(conversation),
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


def as_json(conversation: Conversation, speed: Speed) -> dict[str, Any]:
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
        "watchdog": "off" if status.watchdog == "stopped" else status.watchdog,
        "proxy_running": status.watchdog != "stopped",
        "compactions": conversation.totals.compactions,
        "trims": conversation.totals.trims,
        "reading_tokens_per_second": speed.reading,
        "writing_tokens_per_second": speed.writing,
    }
