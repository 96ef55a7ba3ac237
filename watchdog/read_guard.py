"""Cuts new tool results that do not fit to their first 30 lines."""

from collections.abc import Iterator

from .history import History
from .messages import byte_length, first_bytes
from .window import Window

LINES = 30
SMALLEST_CUT = 256


def cut(text: str, max_bytes: int) -> str:
    head = "\n".join(text.split("\n", LINES)[:LINES])
    shown = first_bytes(head, max_bytes)
    extent = f"{LINES} lines" if shown == head else f"{byte_length(shown)} bytes"
    lines = text.count("\n") + (not text.endswith("\n"))
    return (
        f"{shown}\n\n[Only the first {extent} are shown: this result has {lines} lines ({byte_length(text)} bytes), "
        "too large for the context window. Do not request it whole again. Search it, or read a line range.]"
    )


def usual_cuts(history: History, window: Window) -> Iterator[tuple[int, str]]:
    """Each new result's index and shorter text, largest first."""
    return _cuts(history, _usual_size(window))


def deeper_cuts(history: History, window: Window) -> Iterator[tuple[int, str]]:
    """For when 30 lines of each are still too much: the same, in ever fewer bytes."""
    max_bytes = _usual_size(window)
    while (max_bytes := max_bytes // 2) >= SMALLEST_CUT:
        yield from _cuts(history, max_bytes)


def _usual_size(window: Window) -> int:
    return max(4096, window.tokens // 4)


def _cuts(history: History, max_bytes: int) -> Iterator[tuple[int, str]]:
    messages = history.messages
    new = [i for i in range(history.last("assistant") + 1, len(messages)) if messages[i].role == "tool"]
    for i in sorted(new, key=lambda i: -messages[i].size):
        shorter = cut(messages[i].text, max_bytes)
        if len(shorter) < len(history.trims[i].text if i in history.trims else messages[i].text):
            yield i, shorter
