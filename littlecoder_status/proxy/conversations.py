"""Finds or starts the stored conversation that a request belongs to."""

import secrets
import time
from collections.abc import Mapping

from ..store.records import Conversation
from ..text import excerpt
from ..watchdog.history import History, digest
from ..watchdog.identity import Marks, continued, is_side
from .context import Context

LIVE_SECONDS = 15 * 60
_ID_HEADERS = ("x-session-id", "session-id", "x-claude-code-session-id")


def identify(
    context: Context, headers: Mapping[str, str], marks: Marks, history: History
) -> tuple[Conversation | None, bool]:
    """The conversation, and whether this is a side request. Only a side request may have none."""
    store = context.store
    header = next((digest(headers[name]) for name in _ID_HEADERS if headers.get(name)), None)
    known = _recognise(context, header, marks, history)
    current = store.latest(context.run)
    tools_are_live = current is not None and current.marks.tools is not None and _is_live(context, current)
    if is_side(marks, history, known, tools_are_live):
        return known, True
    if known and header and known.marks.tools is None and known.marks.root is None and marks.tools:
        known = None  # it was only the title request, which opencode sends first under the same id
    now = time.time()
    if known:
        store.update(known.id, run=context.run, header=header or known.header, active=now, **vars(marks))
        return known, False
    title = excerpt(next((m.own_words for m in history.messages if m.role == "user" and m.own_words), ""), 60)
    started = Conversation(secrets.token_hex(4), marks, context.run, header, title=title, started=now, active=now)
    store.add(started)
    return started, False


def _recognise(context: Context, header: str | None, marks: Marks, history: History) -> Conversation | None:
    if header and (named := context.store.with_header(header)):
        return next((c for c in named if c.marks.tools), named[0])
    candidates = [
        conversation
        for conversation in context.store.with_opening(marks.opening)
        if not (header and conversation.header)
        and (marks.root or not context.in_flight[conversation.id])  # its answer may yet come
    ]
    return continued(marks, history, candidates)


def _is_live(context: Context, conversation: Conversation) -> bool:
    return bool(context.in_flight[conversation.id]) or time.time() - conversation.active < LIVE_SECONDS
