"""Numbers, widths and colours for status lines. It imports little, as `lcs statusline` must start fast."""

import bisect
import os
from decimal import ROUND_HALF_UP, Decimal

AMBER, RED, PLAIN = "33", "31", "39"
# Control characters, line separators, changes of direction and lone surrogates.
_UNSAFE = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A), *range(0xD800, 0xE000)]
_UNSAFE_TO_SPACE = dict.fromkeys(_UNSAFE, " ")
_KEEPING_LINES = _UNSAFE_TO_SPACE | {ord("\n"): "\n", ord("\t"): "\t"}


def fixed(value: float, places: int = 0) -> str:
    """Format a number as JavaScript's toFixed does, rounding half up, so that figures match pi's."""
    return str(Decimal(value).quantize(Decimal(10) ** -places, ROUND_HALF_UP))


def tokens(count: int) -> str:
    if count < 1000:
        return str(count)
    unit, suffix = (1000, "k") if count < 1_000_000 else (1_000_000, "M")
    return fixed(count / unit, 1 if count < 10 * unit else 0) + suffix


def hit_rate(cache_read: float | None, prompt: float | None) -> float | None:
    return cache_read / prompt * 100 if prompt and cache_read is not None else None


def context_colour(percent: float | None) -> str | None:
    if percent is None or percent <= 70:
        return None
    return AMBER if percent <= 90 else RED


def colour_allowed() -> bool:
    return not os.environ.get("NO_COLOR")


def paint(text: str, colour: str | None) -> str:
    return f"\x1b[{colour}m{text}\x1b[{PLAIN}m" if colour and text else text


def printable(text: str) -> str:
    """Return the text with a space for each character that could control the terminal or break the line."""
    return text.translate(_UNSAFE_TO_SPACE)


def printable_lines(text: str) -> str:
    """Return the text as `printable` does, but with its newlines and tabs."""
    return text.translate(_KEEPING_LINES)


def excerpt(text: str, length: int) -> str:
    words = " ".join(printable(text[: length * 4]).split())
    return words if len(words) <= length else words[: length - 1] + "…"


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count} {thing}s"


def width(text: str) -> int:
    """Return the number of terminal columns that the text takes."""
    from wcwidth import wcswidth  # slow to load, and a line for a pipe needs no width

    return wcswidth(printable(text))


def clip(text: str, columns: int) -> str:
    """Return the longest prefix of the text that fits in `columns`."""
    length = bisect.bisect_right(range(1, len(text) + 1), columns, key=lambda end: width(text[:end]))
    return text[:length]


def about(seconds: float) -> str:
    if seconds < 90:
        return f"~{fixed(seconds, 1 if seconds < 10 else 0)}s"
    if seconds < 5400:
        return f"~{fixed(seconds / 60)}m"
    return f"~{fixed(seconds / 3600, 1)}h" if seconds < 48 * 3600 else f"~{fixed(seconds / 86400)}d"
