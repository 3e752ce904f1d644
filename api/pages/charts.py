"""The geometry of charts. Places are percentages of the plot, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from core.specs.diagnostics import Point

_MOST_STEPS = 5
_MOST_NAMES = 12


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def numbers(values: Iterable[float], *, whole: bool = False) -> Axis:
    """An axis that spans `values`, of which there is at least one, with ticks at round numbers."""
    low, high = min(known := list(values)), max(known)
    if math.isclose(low, high, rel_tol=1e-4, abs_tol=1e-9):
        # Towards zero, so that a flat 100% or a flat 0 gets no impossible ticks.
        margin = max(abs(low) / 100, 0.01)
        low, high = (low - margin, high) if low >= margin else (low, high + margin)
    rough = max((high - low) / _MOST_STEPS, whole)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    ticks = [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
    return Axis(ticks[0], ticks[-1], {tick: f"{tick:,g}" for tick in ticks})


def counts(last: float) -> Axis:
    """An axis from 0 to exactly `last`, for epochs and other things that are counted."""
    ticks = numbers([0, last], whole=last > 1).ticks
    return Axis(0, last, {tick: label for tick, label in ticks.items() if tick <= last})


def names(labels: Sequence[str]) -> Axis:
    """An axis with `labels` at 0, 1, 2 and so on. Of many, only some are written."""
    every = math.ceil(len(labels) / _MOST_NAMES)
    return Axis(-0.25, len(labels) - 0.75, dict(list(enumerate(labels))[::every]))


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    series: Mapping[str, Sequence[Point | None]]
    """By name. None breaks a line."""

    def line(self, points: Sequence[Point | None]) -> str:
        """An SVG path in a box of 100 by 100."""
        stretches = (self._places(each) for known, each in groupby(points, bool) if known)
        return "".join(f"M{'L'.join(places)}" for places in stretches)

    def dots(self, points: Sequence[Point | None]) -> str:
        """Strokes of no length, whose caps stay round however the box is stretched."""
        return "".join(f"M{place}h0" for place in self._places(points))

    def _places(self, points: Iterable[Point | None]) -> list[str]:
        return [f"{self.x.place(x):g} {100 - self.y.place(y):.4g}" for x, y in filter(None, points)]


def chart(series: Mapping[str, Sequence[Point | None]], x: Axis | None = None) -> Chart | None:
    """A chart whose axes fit its points, by default with a count across; None if there are none."""
    points = [point for each in series.values() for point in each if point]
    if not points:
        return None
    return Chart(x or counts(max(x for x, _ in points)), numbers(y for _, y in points), series)
