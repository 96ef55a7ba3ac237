"""The status line, laid out as pi's footer is."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from .text import AMBER, PLAIN, RED, clip, context_colour, fixed, paint, printable, tokens, width

ASSUMED_WINDOW = 32768
GAP = 2
WatchdogState = Literal["armed", "compacting", "paused", "stopped", "off"]
_WATCHDOG_LABELS: dict[WatchdogState, str] = {
    "armed": " (auto)",
    "compacting": " (compacting)",
    "paused": " (paused)",
    "stopped": " (stopped)",
    "off": "",
}


class WindowSource(StrEnum):
    """Where a window's size is from, if not from a route of the server's. The values are stored and shown."""

    ASSUMED = "assumed"
    SETTING = "LITTLE_CODER_CONTEXT_WINDOW"
    OVERFLOW = "the server's overflow error"


@dataclass(frozen=True)
class Status:
    """The values that the line shows. None means unknown."""

    n_ctx: int | None
    watchdog: WatchdogState
    n_ctx_source: str | None = None
    input: int | None = 0
    output: int | None = 0
    cache_read: int | None = 0
    cache_write: int | None = 0
    cache_hit: float | None = None
    responses: int = 0
    context_tokens: int | None = 0
    model: str | None = None
    thinking: str | None = None
    note: str | None = None
    """What is happening now, such as a loop or a pending compaction."""

    @property
    def context_percent(self) -> float | None:
        return None if self.context_tokens is None or not self.n_ctx else self.context_tokens / self.n_ctx * 100


def render(status: Status, columns: int | None = None, *, colour: bool = False) -> str:
    """Return the line. With `columns`, it is clipped to that width and its right side is right-aligned."""
    left, right = sides(status)
    if columns is None:
        rest = " " * GAP + right if right else ""
    elif width(left) > columns:
        left, rest = clip(left, columns - 3), "." * min(columns, 3)
    elif right and (room := columns - width(left) - GAP) > 0:
        right = clip(right, room)
        rest = " " * (columns - width(left) - width(right)) + right
    else:
        rest = ""
    return (_with_coloured_context(left, status) if colour else left) + rest


def sides(status: Status, *, colour: bool = False) -> tuple[str, str]:
    """Return the left side (counters, context and note) and the right side (the model)."""
    left = _counters(status) + _context(status)
    if status.note:
        left += f" · {printable(status.note)}"
    if colour:
        left = _with_coloured_context(left, status)
    return left, _model(status)


def for_tmux(status: Status, *, colour: bool) -> str:
    line = re.sub(r"(#+)(\[?)", _escape_hashes, render(status, colour=colour))
    for code, name in [(AMBER, "yellow"), (RED, "red"), (PLAIN, "default")]:
        line = line.replace(f"\x1b[{code}m", f"#[fg={name}]")
    return line


def _escape_hashes(found: re.Match[str]) -> str:
    """Escape a run of #. tmux halves it twice, in expanding and in drawing; before a [, only in drawing."""
    hashes, bracket = found.groups()
    return hashes * 2 + bracket if bracket else hashes * 4


def _with_coloured_context(left: str, status: Status) -> str:
    start = len(_counters(status))
    end = start + len(_context(status))
    return left[:start] + paint(left[start:end], context_colour(status.context_percent)) + left[end:]


def _counters(status: Status) -> str:
    totals = {"↑": status.input, "↓": status.output, "R": status.cache_read, "W": status.cache_write or 0}
    fields = []
    for label, count in totals.items():
        if count is None:
            fields.append(f"{label}?")
        elif count:
            fields.append(f"{label}{tokens(count)}")
    if status.cache_hit is not None and (status.cache_read or status.cache_write or status.responses > 1):
        fields.append(f"CH{fixed(status.cache_hit, 1)}%")
    elif status.cache_hit is None and status.responses:
        fields.append("CH?")
    return "".join(f"{field} " for field in fields)


def _context(status: Status) -> str:
    used = "?" if status.context_percent is None else f"{fixed(status.context_percent, 1)}%"
    window = tokens(status.n_ctx) if status.n_ctx else "?"
    if status.n_ctx and status.n_ctx_source == WindowSource.ASSUMED:
        window = f"~{window}"
    return f"{used}/{window}{_WATCHDOG_LABELS[status.watchdog]}"


def _model(status: Status) -> str:
    thinking = "thinking off" if status.thinking == "off" else status.thinking
    return printable(" • ".join(part for part in (status.model, thinking) if part))
