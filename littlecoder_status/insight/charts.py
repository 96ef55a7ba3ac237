"""The report's SVG charts. Each series is one path, so that 2,000 turns stay light."""

import math
from collections.abc import Sequence
from html import escape
from itertools import groupby

from ..store.records import Event, Response
from ..text import tokens

WIDTH, LEFT, RIGHT, TOP, PLOT_HEIGHT, LANE_HEIGHT = 920, 84, 16, 12, 200, 18
LANES = ("trim", "compaction", "miss")


class Chart:
    def __init__(self, turns: Sequence[Response], highest: float) -> None:
        self._turns, self._highest = turns, max(highest, 1)
        self._last = max((response.turn for response in turns), default=1)
        self._parts: list[str] = []

    def _x(self, turn: float) -> float:
        """The left edge of a turn's column."""
        return round(LEFT + (turn - 1) / self._last * (WIDTH - LEFT - RIGHT), 2)

    def _y(self, count: float) -> float:
        return round(TOP + PLOT_HEIGHT * (1 - count / self._highest), 1)

    def bars(self, style: str, counts: Sequence[float | None]) -> None:
        gap = 0.08 if self._last <= 100 else 0
        columns = (
            f"M{self._x(turn.turn + gap)} {self._y(0)}V{self._y(count)}H{self._x(turn.turn + 1 - gap)}V{self._y(0)}"
            for turn, count in zip(self._turns, counts, strict=True)
            if count
        )
        self._parts.append(f'<path class="{style}" d="{"".join(columns)}"/>')

    def steps(self, style: str, counts: Sequence[float | None]) -> None:
        # One stroke per level, so that a dashed line keeps its rhythm.
        path = ""
        for count, run in groupby(zip(self._turns, counts, strict=True), key=lambda pair: pair[1]):
            if count is not None:
                turns = [response.turn for response, _ in run]
                path += f"M{self._x(turns[0])} {self._y(count)}H{self._x(turns[-1] + 1)}"
        self._parts.append(f'<path class="{style}" d="{path}"/>')

    def svg(self, title: str, events: Sequence[Event]) -> str:
        bottom = TOP + PLOT_HEIGHT
        grid = [
            f'<path class="grid" d="M{LEFT} {self._y(count)}H{WIDTH - RIGHT}"/>'
            f'<text x="{LEFT - 8}" y="{self._y(count) + 4}" text-anchor="end">{tokens(count)}</text>'
            for count in range(0, int(self._highest) + 1, _round_step(self._highest / 5))
        ]
        step = _round_step(self._last / 10)
        labels = [
            f'<text x="{self._x(turn + 0.5)}" y="{bottom + 16}" text-anchor="middle">{turn}</text>'
            for turn in range(step, self._last + 1, step)
        ]
        for row, lane in enumerate(["turn", *LANES]):
            y = bottom + 16 + row * LANE_HEIGHT
            labels.append(f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{lane}</text>')
            labels += [self._mark(lane, y, event) for event in events if event.kind.partition(":")[0] == lane]
        box = f"0 0 {WIDTH} {bottom + 24 + len(LANES) * LANE_HEIGHT}"
        return f'<svg viewBox="{box}" role="img" aria-label="{title}">{"".join(grid + self._parts + labels)}</svg>'

    def _mark(self, lane: str, y: int, event: Event) -> str:
        size = 10 if self._last <= 200 else 2
        x = self._x(min(event.turn, self._last) + 0.5) - size / 2
        tip = f"<title>Turn {event.turn}: {escape(event.text)}</title>"
        return f'<rect class="{lane}" x="{x:.1f}" y="{y - 9}" width="{size}" height="10" rx="{size / 4}">{tip}</rect>'


def _round_step(at_least: float) -> int:
    unit: int = 10 ** math.floor(math.log10(max(at_least, 1)))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= at_least)


def context_chart(turns: Sequence[Response], events: Sequence[Event]) -> str:
    chart = Chart(turns, max((max(turn.n_ctx, turn.usage.context or 0) for turn in turns), default=0))
    chart.bars("context", [turn.usage.context for turn in turns])
    chart.steps("window", [turn.n_ctx for turn in turns])
    chart.steps("threshold", [turn.compact_at and turn.n_ctx * turn.compact_at / 100 for turn in turns])
    return chart.svg("Context over the turns", events)


def cache_chart(turns: Sequence[Response], events: Sequence[Event]) -> str:
    chart = Chart(turns, max((turn.usage.prompt or 0 for turn in turns), default=0))
    chart.bars("cached", [turn.usage.prompt for turn in turns])
    chart.bars("fresh", [(turn.usage.prompt or 0) - (turn.usage.cache_read or 0) for turn in turns])
    return chart.svg("Fresh and cached tokens per turn", events)
