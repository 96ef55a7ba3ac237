"""The line for Claude Code's statusLine input, in which every number states its scope.

It runs on every message, so it keeps no state, and imports nothing that is slow to load.
"""

import json
import os
import re
import sys
import time

from ..text import about, colour_allowed, context_colour, fixed, hit_rate, paint, tokens
from ..text import width as text_width

FIRST_VERSION_WITH_CONTEXT_COUNTERS = (2, 1, 132)
MAX_INPUT_BYTES = 16 * 1024 * 1024
LINE_VARIABLE = "LCS_LINE"
SEPARATOR = " · "
_INPUT_KINDS = ("", "cache_read_", "cache_creation_")
_FIELDS_BY_PRIORITY = ("ctx", "CH", "quota", "cost", "counters", "scope", "usage", "cache")


def main() -> None:
    columns = os.environ.get("COLUMNS", "").strip()
    width = int(columns) if re.fullmatch("[1-9][0-9]{0,5}", columns) else None
    payload, colour = _read_input(), colour_allowed()
    line = _line_of_run(width, colour=colour) or render(payload, width, colour=colour)
    try:
        print(line, flush=True)
    except OSError:  # Claude Code hangs up on a render that a newer one replaces
        os._exit(0)


def _line_of_run(width: int | None, *, colour: bool) -> str | None:
    """Return the line of the enclosing `lcs run`, which knows the totals and the real window, or None outside one."""
    if not (path := os.environ.get(LINE_VARIABLE)):
        return None
    from pathlib import Path

    from .. import line

    try:
        status = line.Status(**json.loads(Path(path).read_bytes())["status"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    text = line.render(status)
    return line.render(status, width if width and text_width(text) > width else None, colour=colour)


def _read_input() -> object:
    try:
        return None if sys.stdin is None or sys.stdin.isatty() else json.loads(sys.stdin.buffer.read(MAX_INPUT_BYTES))
    except (OSError, ValueError, RecursionError):
        return None


def render(payload: object, width: int | None, *, colour: bool) -> str:
    context = _lookup(payload, "context_window")
    percent = _number(context, "used_percentage")
    if percent == 0 and not isinstance(_lookup(context, "current_usage"), dict):
        percent = None  # after /compact, 0 means that nothing has been measured
    cost, scope_known = _number(payload, "cost", "total_cost_usd"), _counters_are_context(_lookup(payload, "version"))
    fields = {
        "ctx": "ctx unknown" if percent is None else f"ctx {fixed(percent)}%",
        "counters": _counters(context) if scope_known and percent is not None else "",
        "CH": _cache_hit(_lookup(context, "current_usage")),
        "cache": _conversations_cache_hit(payload),
        "cost": "cost unknown" if cost is None else f"${fixed(cost, 2)} est",
        "usage": "tokens use /usage",
        "scope": "" if scope_known else "counter scope unknown",
        "quota": _quota(_lookup(payload, "rate_limits")),
    }
    if percent is not None and (warning := _window_warning(context, scope_known=scope_known)):
        fields |= {"ctx": warning, "counters": ""}
        percent = None
    kept: list[str] = []
    for name in _FIELDS_BY_PRIORITY:
        if width is None or len(_joined(fields, [*kept, name])) <= width:
            kept.append(name)
        elif name == "ctx":
            return "…"
    return _joined(fields | {"ctx": paint(fields["ctx"], context_colour(percent) if colour else None)}, kept)


def _joined(fields: dict[str, str], kept: list[str]) -> str:
    line = ""
    for name, text in fields.items():
        if not text or name not in kept:
            continue
        if line:
            line += " " if name == "counters" else SEPARATOR
        line += text
    return line


def _counters_are_context(version: object) -> bool:
    found = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})", version) if isinstance(version, str) else None
    return found is not None and tuple(map(int, found.groups())) >= FIRST_VERSION_WITH_CONTEXT_COUNTERS


def _counters(context: object) -> str:
    used, window = _number(context, "total_input_tokens"), _number(context, "context_window_size")
    return f"({tokens(int(used))}/{tokens(int(window))})" if used is not None and window else ""


def _window_warning(context: object, *, scope_known: bool) -> str | None:
    """Return a warning if the context exceeds the window, which Claude Code guesses for a model it does not know."""
    latest = sum(_number(context, "current_usage", f"{kind}input_tokens") or 0 for kind in _INPUT_KINDS)
    used = max(latest, _number(context, "total_input_tokens") or 0) if scope_known else latest
    window = _number(context, "context_window_size")
    return f"ctx {tokens(int(used))} (window {tokens(int(window))} doubtful)" if window and used > window else None


def _conversations_cache_hit(payload: object) -> str:
    ratio = _number(payload, "prompt_cache", "hit_ratio")
    return "" if ratio is None or ratio > 1 else f"cache {fixed(ratio * 100)}% (whole conversation)"


def _cache_hit(usage: object) -> str:
    fresh, read, written = (_number(usage, f"{kind}input_tokens") for kind in _INPUT_KINDS)
    rate = None if fresh is None or read is None or written is None else hit_rate(read, fresh + read + written)
    return "CH unknown" if rate is None else f"CH{fixed(rate, 1)}%"


def _quota(limits: object) -> str:
    windows = {"5h": "five_hour", "7d": "seven_day", "spend": "spend_limit"}
    used = {label: _number(limits, key, "used_percentage") for label, key in windows.items()}
    if all(percent is None for percent in used.values()):
        return "quota unavailable"
    parts = [
        f"{label} {_describe_limit(used[label], _number(limits, key, 'resets_at'))}"
        for label, key in windows.items()
        if used[label] is not None or label != "spend"  # few plans have a spend limit
    ]
    return f"quota {SEPARATOR.join(parts)} (age unknown)"


def _describe_limit(percent: float | None, resets_at: float | None) -> str:
    """Describe the use of a limit. It is unknown after a reset, since Claude Code goes on giving the old figure."""
    if percent is None:
        return "unavailable"
    if not resets_at:
        return f"{fixed(percent)}%"
    left = resets_at - time.time()
    return f"{fixed(percent)}% resets in {about(left)}" if left > 0 else "unknown"


def _lookup(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _number(value: object, *keys: str) -> float | None:
    found = _lookup(value, *keys)
    if isinstance(found, bool) or not isinstance(found, int | float):
        return None
    return abs(found) if 0 <= found < 1e15 else None  # abs, for -0.0
