"""The overview of a grid: a heat map and a parallel-coordinates plot for each sheet of its table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import quantiles

from api.pages import charts
from api.tables.pivot import Pivot, PivotTable, grid_keys, pivot, values
from core.specs.results import METRICS, Spread
from store.summaries import CellRuns

_LEADERS = 5
_MOST_PLOTS = 16
_MOST_LINES = 100
# With more combinations than this for each cell, as in a random search, a table would be mostly holes.
_SPARSE = 8
_ENOUGH_FOR_QUARTILES = 8


@dataclass(frozen=True)
class Heat:
    """The colours of a heat map."""

    by_cell: dict[int, float]
    low: float
    high: float

    @property
    def far_below(self) -> set[int]:
        return {cell for cell, value in self.by_cell.items() if value < self.low}

    def depth(self, value: float) -> float:
        return min(max((value - self.low) / (self.high - self.low), 0), 1) if self.high > self.low else 0.5


def _heat(by_cell: dict[int, float]) -> Heat:
    """Outliers, by Tukey's fences, are left off the scale. Otherwise one collapsed cell makes all the others alike."""
    usual = list(by_cell.values())
    if len(set(usual)) >= _ENOUGH_FOR_QUARTILES:
        first, _, third = quantiles(set(usual))
        reach = 1.5 * (third - first)
        usual = [value for value in usual if first - reach <= value <= third + reach]
    return Heat(by_cell, min(usual, default=0), max(usual, default=0))


@dataclass(frozen=True)
class Overview:
    keys: list[str]
    table: Pivot
    metric: str
    colour: str
    figures: dict[int, Spread]
    """By cell."""
    heat: Heat
    """Of the means or the spreads, as `colour` says."""
    leaders: list[CellRuns]
    plots: list[charts.Chart | None]
    """For the first sheets."""


def overview(cells: Sequence[CellRuns], rows: str | None, columns: str | None, metric: str, colour: str) -> Overview:
    if rows is None and columns is None:
        rows, columns = _axes(cells)
    # The page's two menus can name the same key.
    table = pivot(cells, rows or "", "" if columns == rows else columns or "")
    figures = {cell.index: cell.spread(metric) for cell in cells}
    means = {index: figure.mean for index, figure in figures.items() if figure.mean is not None}
    spreads = {index: figure.std for index, figure in figures.items() if figure.std is not None}
    unit = 100 if METRICS[metric].percent else 1
    return Overview(
        keys=grid_keys(cells),
        table=table,
        metric=metric,
        colour=colour,
        figures=figures,
        heat=_heat(means if colour == "mean" else spreads),
        leaders=[cells[index] for index in sorted(means, key=lambda index: -means[index])[:_LEADERS]],
        plots=[_plot(sheet, means, unit) for sheet in table.sheets[:_MOST_PLOTS]],
    )


def _axes(cells: Sequence[CellRuns]) -> tuple[str, str]:
    """The two keys with the most values. One that holds numbers goes across, where its lines show a trend."""
    sizes = {key: len({values(cell, [key]) for cell in cells}) for key in grid_keys(cells)}
    if len(sizes) < 2 or math.prod(sizes.values()) > _SPARSE * len(cells):
        return "", ""
    shared = [key for key in sizes if all(key in cell.params for cell in cells)]
    if len(shared) < len(sizes):
        # A list of grids compares learners with options of their own. Each is a row, so that they meet in one table.
        return "", max((key for key in shared if key != "method"), key=sizes.__getitem__, default="")
    largest = sorted(sizes, key=lambda key: -sizes[key])[:2]
    down, across = sorted(largest, key=lambda key: all(type(cell.params[key]) in (int, float) for cell in cells))
    return down, across


def _plot(sheet: PivotTable, means: dict[int, float], unit: int) -> charts.Chart | None:
    """An axis for each column and a line for each row. A single column is drawn as one line along its rows."""
    lines, axes, cells = sheet.rows, sheet.columns, sheet.cells
    if len(axes) == 1:
        lines, axes, cells = axes, lines, {(column, row): cell for (row, column), cell in cells.items()}
    if len(axes) == 1 or len(lines) > _MOST_LINES:
        return None
    heights = {place: unit * means[cell.index] for place, cell in cells.items() if cell.index in means}
    series = {
        ", ".join(line): [(x, heights[line, axis]) if (line, axis) in heights else None for x, axis in enumerate(axes)]
        for line in lines
    }
    return charts.chart(series, charts.names([", ".join(axis) for axis in axes]))
