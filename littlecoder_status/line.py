"""The status line, laid out as pi's footer is."""

from dataclasses import dataclass

from .text import clip, context_colour, fixed, paint, printable, tokens, width

ASSUMED = "assumed"
GAP = 2
_WATCHDOG = {"armed": " (auto)", "compacting": " (compacting)", "paused": " (paused)", "off": ""}


@dataclass(frozen=True)
class Status:
    """What the line shows. None is unknown."""

    n_ctx: int | None
    watchdog: str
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

    @property
    def context_percent(self) -> float | None:
        return None if self.context_tokens is None or not self.n_ctx else self.context_tokens / self.n_ctx * 100


def render(status: Status, columns: int | None = None, *, colour: bool = False) -> str:
    """Fill `columns` exactly if the line has a right side; without `columns`, take the room it needs."""
    counters, context = _counters(status), _context(status)
    left, right = counters + context, _model(status)
    if columns is None:
        rest = " " * GAP + right if right else ""
    elif width(left) > columns:
        left, rest = clip(left, columns - 3), "." * min(columns, 3)
    elif right and (room := columns - width(left) - GAP) > 0:
        right = clip(right, room)
        rest = " " * (columns - width(left) - width(right)) + right
    else:
        rest = ""
    tint = context_colour(status.context_percent) if colour else None
    return left[: len(counters)] + paint(left[len(counters) : len(counters + context)], tint) + rest


def _counters(status: Status) -> str:
    totals = {"↑": status.input, "↓": status.output, "R": status.cache_read, "W": status.cache_write or 0}
    fields = [label + ("?" if count is None else tokens(count)) for label, count in totals.items() if count != 0]
    if status.cache_hit is not None and (status.cache_read or status.cache_write or status.responses > 1):
        fields.append(f"CH{fixed(status.cache_hit, 1)}%")
    elif status.cache_hit is None and status.responses:
        fields.append("CH?")
    return "".join(f"{field} " for field in fields)


def _context(status: Status) -> str:
    used = "?" if status.context_percent is None else f"{fixed(status.context_percent, 1)}%"
    window = "~" * (status.n_ctx_source == ASSUMED) + tokens(status.n_ctx) if status.n_ctx else "?"
    return f"{used}/{window}{_WATCHDOG[status.watchdog]}"


def _model(status: Status) -> str:
    thinking = "thinking off" if status.thinking == "off" else status.thinking
    return printable(" • ".join(part for part in (status.model, thinking) if part))
