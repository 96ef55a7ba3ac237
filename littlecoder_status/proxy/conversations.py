"""Finds or starts the stored conversation that a request belongs to."""

import secrets
import time
from collections.abc import Mapping
from typing import Any

from ..store.records import Conversation
from ..text import excerpt
from ..watchdog.history import History, digest
from ..watchdog.identity import Marks, continued, is_side, is_sub_agent
from .context import Context

LIVE_SECONDS = 15 * 60
_ID_HEADERS = ("x-session-id", "session-id", "x-claude-code-session-id")
_SUB_AGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id")


def identify(
    context: Context, headers: Mapping[str, str], marks: Marks, history: History, *, metered_only: bool
) -> tuple[Conversation | None, bool]:
    """The conversation, and whether this is a side request. Only a side request may have none."""
    ids = [[headers[name] for name in names if headers.get(name)][:1] for names in (_ID_HEADERS, _SUB_AGENT_HEADERS)]
    header = digest(*ids[0], *ids[1]) if ids[0] else None
    current = context.store.latest(context.run)
    known = current if context.metered_only else _recognise(context, header, marks, history)
    tools_are_live = current is not None and current.marks.tools is not None and _is_live(context, current)
    if not context.metered_only and is_side(marks, history, known, tools_are_live):
        return known, True
    if known and header and known.marks.tools is None and known.marks.root is None and marks.tools:
        known = None  # it was only the title request, which opencode sends first under the same id

    nested = bool(ids[1])
    if not header and context.wrapped and current:
        # One that a person goes on talking to was no sub-agent's after all.
        spoken_to = marks.root is not None and history.last("user") > history.last("assistant") > history.last("tool")
        nested |= known.nested and not spoken_to if known else is_sub_agent(marks, current.marks, current.awaits_tools)
    now = time.time()
    latest: dict[str, Any] = {"run": context.run, "active": now, "nested": nested, "metered_only": metered_only}
    if known:
        context.store.update(known.id, header=header or known.header, **latest, **vars(marks))
        return known, False
    title = excerpt(next((m.own_words for m in history.messages if m.role == "user" and m.own_words), ""), 60)
    started = Conversation(secrets.token_hex(4), marks, header=header, title=title, started=now, **latest)
    context.store.add(started)
    return started, False


def _recognise(context: Context, header: str | None, marks: Marks, history: History) -> Conversation | None:
    if header and (named := context.store.with_header(header)):
        return named
    candidates = [
        conversation
        for conversation in context.store.with_opening(marks.opening)
        if not (header and conversation.header)
        and (marks.root or not context.in_flight[conversation.id])  # its answer may yet come
    ]
    return continued(marks, history, candidates)


def _is_live(context: Context, conversation: Conversation) -> bool:
    return (
        context.wrapped or bool(context.in_flight[conversation.id]) or time.time() - conversation.active < LIVE_SECONDS
    )
