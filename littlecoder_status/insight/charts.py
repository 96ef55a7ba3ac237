"""The geometry of the report's charts. Each series is one path, so that 2,000 turns stay light."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ..store.events import Event, EventKind
from ..store.records import Response
from .actions import shown_kind
from .incidents import INCIDENTS
from .parts import PARTS

LANES = {EventKind.CUT: "cut", EventKind.COMPACTION: "compaction", EventKind.MISS: "miss"}
LANES |= dict.fromkeys(INCIDENTS, "incident") | {EventKind.REFUSAL: "refusal"}


@dataclass(frozen=True)
class Marker:
    event: Event
    x: float
    width: int


class Chart:
    """The coordinates of one chart, which chart.html draws."""

    width, lane_height = 920, 18
    left, right, top, bottom = 84, 904, 12, 212  # the edges of the plot

    def __init__(self, title: str, turns: Sequence[Response], events: Sequence[Event], highest: float) -> None:
        self.title = title
        self.paths: dict[str, str] = {}
        """The SVG paths by CSS class, in the order of drawing."""
        self._turns, self._events, self._highest = turns, events, max(highest, 1)
        self._last_turn = max([1, *(response.turn for response in turns), *(event.turn for event in events)])

    def x(self, turn: float) -> float:
        """Return the left edge of a turn's column."""
        return round(self.left + (turn - 1) / self._last_turn * (self.right - self.left), 2)

    def y(self, count: float) -> float:
        return round(self.top + (self.bottom - self.top) * (1 - count / self._highest), 1)

    def add_bars(self, style: str, counts: Sequence[float | None]) -> None:
        gap = 0.08 if self._last_turn <= 100 else 0
        self.paths[style] = "".join(
            f"M{self.x(turn.turn + gap)} {self.y(0)}V{self.y(count)}H{self.x(turn.turn + 1 - gap)}V{self.y(0)}"
            for turn, count in zip(self._turns, counts, strict=True)
            if count
        )

    def add_levels(self, style: str, counts: Sequence[float | None]) -> None:
        # One stroke per level, so that a dashed line keeps its rhythm.
        self.paths[style] = ""
        for count, run in groupby(zip(self._turns, counts, strict=True), key=lambda pair: pair[1]):
            if count is not None:
                turns = [response.turn for response, _ in run]
                self.paths[style] += f"M{self.x(turns[0])} {self.y(count)}H{self.x(turns[-1] + 1)}"

    @property
    def labelled_counts(self) -> range:
        return range(0, int(self._highest) + 1, _round_step(self._highest / 5))

    @property
    def labelled_turns(self) -> range:
        step = _round_step(self._last_turn / 10)
        return range(step, self._last_turn + 1, step)

    @property
    def lanes(self) -> dict[str, list[Marker]]:
        """The rows of markers under the chart."""
        width = 10 if self._last_turn <= 200 else 2
        lanes: dict[str, list[Marker]] = {lane: [] for lane in LANES.values()}
        for event in self._events:
            if lane := LANES.get(shown_kind(event)):
                middle = self.x(event.turn + 0.5)
                lanes[lane].append(Marker(event, round(middle - width / 2, 1), width))
        return lanes


def _round_step(at_least: float) -> int:
    unit: int = 10 ** math.floor(math.log10(max(at_least, 1)))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= at_least)


def context_chart(turns: Sequence[Response], events: Sequence[Event]) -> Chart:
    highest = max((max(turn.n_ctx, turn.usage.context or 0) for turn in turns), default=0)
    chart = Chart("Context over the turns", turns, events, highest)
    chart.add_bars("context", [None if turn.parts else turn.usage.context for turn in turns])
    for count in range(len(PARTS), 0, -1):  # each is drawn over the taller one before it
        *below, part = list(PARTS)[:count]
        chart.add_bars(part, [_stacked_height(part, below, turn.parts or {}) for turn in turns])
    chart.add_levels("window", [turn.n_ctx for turn in turns])
    chart.add_levels("threshold", [turn.compact_at and turn.n_ctx * turn.compact_at / 100 for turn in turns])
    return chart


def _stacked_height(part: str, below: list[str], parts: dict[str, int]) -> int | None:
    return parts[part] + sum(parts.get(other, 0) for other in below) if parts.get(part) else None


def cache_chart(turns: Sequence[Response], events: Sequence[Event]) -> Chart:
    highest = max((turn.usage.prompt or 0 for turn in turns), default=0)
    chart = Chart("Fresh and cached tokens per turn", turns, events, highest)
    chart.add_bars("cached", [turn.usage.prompt for turn in turns])
    chart.add_bars("fresh", [(turn.usage.prompt or 0) - (turn.usage.cache_read or 0) for turn in turns])
    return chart
