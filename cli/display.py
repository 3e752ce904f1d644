"""All that the commands print. Answers go to standard output and remarks to standard error.

Names, labels and messages hold users' text, so nothing here reads markup or passes on a control character.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from core.wording import format_list, quoted
from fewlabel.connection import Json
from fewlabel.terminal import plain, remark

_UNLIMITED = 10_000
_WEAK_SPOTS = 5
_MOST_NOTES = 12
_MOST_NAMES = 100

Columns = dict[str, Callable[[Json], object]]
"""A table's headers, each with the way to its cell."""


def answer(line: str) -> None:
    typer.echo(plain(line))


def document(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def outcome(as_json: bool, value: object, *lines: str) -> None:
    """The document for a script, or else the lines."""
    if as_json:
        document(value)
    else:
        for line in lines:
            answer(line)


def table(headers: Iterable[str], rows: Iterable[Iterable[object]], title: str | None = None) -> None:
    """On a terminal long cells wrap, but ids stay whole. In a pipe every row is one line."""
    columns = (Column(plain(header), overflow="fold", no_wrap=header == "id") for header in headers)
    grid = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True)
    for row in rows:
        grid.add_row(*map(plain, row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _UNLIMITED).print(grid)


def _table(columns: Columns, items: Iterable[Json], title: str | None = None) -> None:
    table(columns, ([cell(item) for cell in columns.values()] for item in items), title)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _interval(ends: Sequence[float] | None) -> str:
    return " to ".join(map(_percent, ends)) if ends else "-"


def _spread(figure: Json) -> str:
    return _percent(figure["mean"]) + ("" if figure["std"] is None else f" ± {100 * figure['std']:.1f}")


def _distances(cell: Json) -> str:
    """Between the domains, before and after adapting."""
    before, after = (cell[f"proxy_a_distance_{when}"]["mean"] for when in ("before", "after"))
    return "-" if None in (before, after) else f"{before:.2f} to {after:.2f}"


def _local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%b %d %H:%M}"


def run_counts(job: Json) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in job["runs"].items() if count)


def notes(texts: Iterable[str]) -> None:
    for text in dict.fromkeys(texts):
        remark(f"Note: {text}")


def dataset(found: Json) -> None:
    form = f"rows of {len(found['columns'])} columns" if found["columns"] else "images"
    labels = f"{found['labelled']:,} labelled in {len(found['classes'])} classes" if found["labelled"] else "no labels"
    remark(f"{found['name']} ({found['id']}): {found['rows']:,} {form}, {labels}.")
    if found["classes"]:
        counts = Counter[str](found["classes"]).most_common()
        remark(f"Classes: {format_list(counts, _MOST_NAMES, show=lambda each: f'{quoted(each[0])} ({each[1]:,})')}")


def column_kinds(found: Json) -> None:
    """What each feature of a table was read as."""
    for kind, title in {"number": "Numbers", "category": "Categories", "date": "Dates and times"}.items():
        if names := [name for name, its in (found["columns"] or {}).items() if its == kind]:
            remark(f"{title}: {format_list(names, _MOST_NAMES)}")


def results(cells: Sequence[Any]) -> None:
    """A row for each cell, with the figures that any of them has."""
    from core.specs.results import METRICS

    figures = {metric.heading: name for name, metric in METRICS.items() if metric.heading}
    keys = dict.fromkeys(key for cell in cells for key in cell["params"])
    columns: dict[str, Iterable[object]] = {"cell": range(len(cells))} if keys else {}
    columns |= {key: [cell["params"].get(key, "") for cell in cells] for key in keys}
    columns["accuracy"] = [_spread(cell["accuracy"]) for cell in cells]
    # One seed has no spread to say how sure its accuracy is.
    if all(cell["n"] < 2 for cell in cells) and any(cell["accuracy_interval"] for cell in cells):
        columns["95% interval"] = [_interval(cell["accuracy_interval"]) for cell in cells]
    for header, name in figures.items():
        if any(cell[name]["mean"] is not None for cell in cells):
            columns[header] = [_spread(cell[name]) for cell in cells]
    if any(cell["proxy_a_distance_before"]["mean"] is not None for cell in cells):
        columns["distance"] = map(_distances, cells)
    columns |= {"seeds": [cell["n"] for cell in cells], "failed": [cell["failed"] for cell in cells]}
    table(columns, zip(*columns.values(), strict=True))
    _cell_notes(cells)


def _cell_notes(cells: Sequence[Any]) -> None:
    for note, count in Counter(note for cell in cells for note in cell["notes"]).most_common(_MOST_NOTES):
        first = plain(next(cell["params"] for cell in cells if note in cell["notes"]))
        others = f" and {count - 1} more" if count > 1 else ""
        notes([note if count == len(cells) else f"{note} In {first}{others}."])


def clusters(found: Iterable[Json]) -> None:
    columns: Columns = {
        "class": lambda each: each["class"],
        "cluster": lambda each: each["cluster"],
        "train rows": lambda each: each["train_size"],
        "test rows": lambda each: round(each["test_size"]),
        "recall": lambda each: _percent(each["recall"]),
        "95% interval": lambda each: _interval(each["recall_interval"]),
        "mistaken for": lambda each: ", ".join(list(each["confused_with"])[:3]),
    }
    _table(columns, found, "Weakest clusters")


def weak_spots(found: Iterable[Json]) -> None:
    """The first few clusters that have mistakes, if any has."""
    if mistaken := [each for each in found if each["confused_with"]]:
        clusters(mistaken[:_WEAK_SPOTS])


def prediction(found: Json) -> None:
    notes(found["notes"])
    if (distance := found["proxy_a_distance"]) is not None:
        answer(f"Distance from the training data: {distance:.2f} (0 is alike, 2 is fully separable)")
    if metrics := found["metrics"]:
        interval = _interval(metrics["accuracy_interval"])
        answer(f"Accuracy on the labelled rows: {_percent(metrics['accuracy'])} (95% interval: {interval})")


_LISTINGS: dict[str, Columns] = {
    "jobs": {
        "id": lambda job: job["id"],
        "name": lambda job: job["title"],
        "owner": lambda job: job["owner"],
        "state": lambda job: f"running, {job['progress']:.0%}" if job["state"] == "running" else job["state"],
        "submitted": lambda job: _local_time(job["created_at"]),
    },
    "datasets": {
        "id": lambda data: data["id"],
        "name": lambda data: data["name"],
        "kind": lambda data: data["kind"] or data["state"],
        "rows": lambda data: data["rows"] or "-",
        "labelled": lambda data: data["labelled"] or "-",
    },
    "predictions": {
        "id": lambda each: each["id"],
        "run": lambda each: each["run"],
        "dataset": lambda each: each["dataset"],
        "owner": lambda each: each["owner"],
        "state": lambda each: each["state"],
        "submitted": lambda each: _local_time(each["created_at"]),
    },
    "workers": {
        "id": lambda worker: worker["id"],
        "device": lambda worker: worker["device"],
        "started": lambda worker: _local_time(worker["started_at"]),
        "working on": lambda worker: ", ".join(worker["tasks"]) or ("private work" if worker["busy"] else "-"),
    },
}


def listing(kind: str, items: list[Json]) -> None:
    if items:
        _table(_LISTINGS[kind], items)
    else:
        remark(f"There are no {kind}.")
