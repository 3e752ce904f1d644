"""Results and datasets as text for a terminal."""

import json
import re
from collections import Counter
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from cli.client import Json

_WEAKEST = 5
_MOST_NOTES = 12


def _say(text: object, *, stderr: bool = False) -> None:
    # No markup: class and file names are the users' own.
    Console(markup=False, emoji=False, highlight=False, stderr=stderr).print(text, soft_wrap=isinstance(text, str))


def _plain(value: object) -> str:
    """Without control characters, which could drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", value if isinstance(value, str) else json.dumps(value))


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _spread(figure: Json) -> str:
    return _percent(figure["mean"]) + ("" if figure["std"] is None else f" ± {100 * figure['std']:.1f}")


def _table(headers: Iterable[str], rows: Iterable[Iterable[object]], title: str | None = None) -> None:
    table = Table(*headers, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(_plain, row))
    _say(table)


def show_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        _say(f"Note: {_plain(note)}", stderr=True)


def show_dataset(dataset: Json) -> None:
    form = f"rows of {len(dataset['columns'])} columns" if dataset["columns"] else "images"
    labels = f"{dataset['labelled']:,} labelled in {len(dataset['classes'])} classes"
    _say(f"{_plain(dataset['name'])}: {dataset['rows']:,} {form}, {labels}.", stderr=True)
    show_notes(dataset["notes"])


def show_results(cells: list[Json]) -> None:
    keys = list(dict.fromkeys(key for cell in cells for key in cell["params"]))
    figures = {"accuracy": "accuracy", "balanced": "balanced_accuracy", "baseline": "baseline_accuracy"}
    adaptation = {"source": "source_accuracy", "reverse": "reverse_validation_accuracy"}
    figures |= {title: name for title, name in adaptation.items() if any(cell[name]["mean"] for cell in cells)}
    _table(
        [*keys, *figures, "seeds", "failed"],
        (
            [
                *(cell["params"].get(key, "") for key in keys),
                *(_spread(cell[name]) for name in figures.values()),
                cell["n"],
                cell["failed"],
            ]
            for cell in cells
        ),
    )
    for note, count in Counter(note for cell in cells for note in cell["notes"]).most_common(_MOST_NOTES):
        first = next(cell["params"] for cell in cells if note in cell["notes"])
        where = (
            "" if count == len(cells) else f" In {_plain(first)}" + (f" and {count - 1} more." if count > 1 else ".")
        )
        show_notes([note + where])


def show_clusters(clusters: list[Json]) -> None:
    if weakest := [each for each in clusters if each["confused_with"]][:_WEAKEST]:
        _table(
            ["class", "cluster", "test rows", "recall", "95% interval", "mistaken for"],
            (
                [
                    each["class"],
                    each["cluster"],
                    round(each["test_size"]),
                    _percent(each["recall"]),
                    " to ".join(map(_percent, each["recall_interval"])),
                    ", ".join(list(each["confused_with"])[:3]),
                ]
                for each in weakest
            ),
            title="Weakest clusters",
        )
