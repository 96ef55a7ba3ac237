"""Which files a history read or changed, going by its tool calls."""

import re
from collections.abc import Iterator
from typing import Literal

from .history import History
from .messages import Call

Use = Literal["read", "partly read", "changed"]

_PATH_KEYS = ("path", "file_path", "filePath", "absolute_path", "notebook_path", "target_file", "filename", "file")
_RANGE_KEYS = ("offset", "limit", "start_line", "end_line", "view_range")
_CHANGES = re.compile(r"edit|write|create|replace|patch|insert", re.IGNORECASE)
_READS = re.compile(r"read|view|open", re.IGNORECASE)


def file_use(call: Call) -> tuple[str, Use] | None:
    arguments = call.parsed()
    path = next((arguments[key] for key in _PATH_KEYS if isinstance(arguments.get(key), str)), None)
    if not path:
        return None
    if _CHANGES.search(call.name) and arguments.get("command") != "view":
        return path, "changed"
    if _READS.search(call.name) or arguments.get("command") == "view":
        return path, "partly read" if any(arguments.get(key) for key in _RANGE_KEYS) else "read"
    return None


def file_uses(history: History, end: int) -> Iterator[tuple[str, Use]]:
    """In order, since the last clear. A read that the guard cut is a partial one."""
    for i in range(history.origin, end):
        calls = history.messages[i].calls
        cut = {history.messages[j].call_id for j in range(i + 1, i + 1 + len(calls)) if j in history.trims}
        for call in calls:
            if found := file_use(call):
                path, use = found
                yield path, "partly read" if use == "read" and call.id in cut else use


def repeated_reads(history: History, since: int) -> Iterator[tuple[str, int]]:
    """The path and the result's size for each read, from index `since` on, that repeats an earlier one exactly."""
    made = set()
    for i, message in enumerate(history.messages):
        for call in message.calls:
            if i >= since and (call.name, call.arguments) in made and (use := file_use(call)) and use[1] != "changed":
                results = history.messages[i + 1 : i + 1 + len(message.calls)]
                yield use[0], sum(result.size for result in results if result.call_id == call.id)
            made.add((call.name, call.arguments))
