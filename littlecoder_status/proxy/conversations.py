"""Finds or starts the stored conversation that a request belongs to."""

import secrets
import time
from collections.abc import Mapping
from typing import Any

from ..dialects.base import Dialect, Json, edited
from ..store.records import Conversation
from ..text import excerpt
from ..watchdog.history import History, chain, digest
from ..watchdog.identity import Marks, continued, is_side, is_sub_agent, marks_of
from .context import Context

LIVE_SECONDS = 15 * 60
_ID_HEADERS = ("x-session-id", "session-id", "x-claude-code-session-id")
_SUB_AGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")


def identify(
    context: Context, headers: Mapping[str, str], marks: Marks, history: History, *, metered_only: bool
) -> tuple[Conversation | None, bool]:
    """The conversation, and whether this is a side request. Only a side request may have none."""
    header, current = _named(headers), context.store.latest(context.run)
    known = current if context.one_conversation else _recognise(context, header, marks, history)
    tools_are_live = current is not None and current.marks.tools is not None and _is_live(context, current)
    asides = context.asides.pop(known.id, 0) if known else 0
    # What a metered agent spends on its own summaries belongs in its totals.
    if not (metered_only and known) and is_side(marks, history, known, tools_are_live, asides):
        context.last_side_request = time.time()
        if known:
            context.asides[known.id] = asides + 1
        return known, True
    if known and header and known.marks.tools is None and known.marks.root is None and marks.tools:
        known = None  # it was only the title request, which opencode sends first under the same id

    nested = any(name in headers for name in _SUB_AGENT_HEADERS) or (
        context.wrapped and not header and _seems_nested(marks, history, known, current)
    )
    now = time.time()
    latest: dict[str, Any] = {"run": context.run, "active": now, "nested": nested, "metered_only": metered_only}
    if known:
        context.store.update(known.id, header=header or known.header, **latest, **vars(marks))
        return known, False
    started = Conversation(secrets.token_hex(4), marks, header=header, title=_title(history), started=now, **latest)
    context.store.add(started)
    return started, False


def as_the_model_gets_it(context: Context, headers: Mapping[str, str], dialect: Dialect, body: Json) -> Json:
    """A request with the edits known for it, leaving no trace in the store."""
    body = dialect.steadied(body)
    prompt = dialect.read(body)
    history = History(prompt.messages, chain(prompt.messages))
    known = _recognise(context, _named(headers), marks_of(prompt, history), history)
    return edited(dialect, body, context.store.replay(known.id, history)) if known else body


def _named(headers: Mapping[str, str]) -> str | None:
    """Sub-agents may share their parent's id, so their own mark is part of the name."""
    own, sub = (
        [headers[name] for name in names if headers.get(name)][:1] for names in (_ID_HEADERS, _SUB_AGENT_HEADERS)
    )
    return digest(*own, *sub) if own else None


def _recognise(context: Context, header: str | None, marks: Marks, history: History) -> Conversation | None:
    if header and (named := context.store.with_header(header)):
        return named
    candidates = [
        conversation
        for conversation in context.store.with_opening(marks.opening)
        if not (header and conversation.header)
        # An opening is a retry only of one that we know to have failed: another's answer may yet come.
        and (marks.root or (conversation.run == context.run and not context.in_flight[conversation.id]))
    ]
    return continued(marks, history, candidates)


def _seems_nested(marks: Marks, history: History, known: Conversation | None, main: Conversation | None) -> bool:
    if known:  # one that a person goes on talking to was no sub-agent's after all
        spoken_to = history.last("user") > history.last("assistant") > history.last("tool")
        return known.nested and not spoken_to
    return main is not None and is_sub_agent(marks, main.marks, main.awaits_tools)


def _title(history: History) -> str:
    words = [message.own_words for message in history.messages if message.role == "user" and message.own_words]
    # codex opens with a user turn of its own, in tags.
    return excerpt(min(words[:3], key=lambda text: text.startswith("<environment_context>"), default=""), 60)


def _is_live(context: Context, conversation: Conversation) -> bool:
    return (
        context.wrapped or bool(context.in_flight[conversation.id]) or time.time() - conversation.active < LIVE_SECONDS
    )
