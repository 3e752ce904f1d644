"""A cell's figure in words."""

from typing import Annotated

from pydantic import AfterValidator, Field

from core.specs.results import METRICS
from store.summaries import CellRuns
from store.tables import OPEN


def _known(name: str) -> str:
    if name not in METRICS:
        raise ValueError(f"must be one of {', '.join(METRICS)}")
    return name


MetricName = Annotated[str, Field(json_schema_extra={"enum": list(METRICS)}), AfterValidator(_known)]


def title(metric: str) -> str:
    words = metric.replace("_", " ").capitalize().replace("f1", "F1").replace(" a distance", " A-distance")
    return f"{words} (%)" if METRICS[metric].percent else words


def setbacks(cell: CellRuns) -> list[str]:
    """The runs that the cell's figures lack, such as "2 failed"."""
    counts = {"failed": cell.count("failed"), "cancelled": cell.count("cancelled"), "unfinished": cell.count(*OPEN)}
    return [f"{count} {state}" for state, count in counts.items() if count]


def entry(cell: CellRuns, metric: str, *, percent: bool) -> str:
    """Such as "94.12 ± 0.31 (n=2, 1 failed)". A cell with no figure says why."""
    figure, missing = cell.spread(metric), setbacks(cell)
    if figure.mean is None:
        return ", ".join(["n/a", *missing] if cell.seeds else missing)
    known = [value for value in (figure.mean, figure.std) if value is not None]
    numbers = " ± ".join(f"{100 * value:.2f}" if percent else f"{value:.4f}" for value in known)
    return f"{numbers} ({', '.join([f'n={cell.n(metric)}', *missing])})"
