"""Where one cell's models go wrong, by class and by cluster."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain

from sqlalchemy.orm import Session

from core.specs.results import ClassTally, ClusterMetrics
from core.validation.metrics import cluster_metrics
from store import runs
from store.summaries import CellRuns

# Runs times classes. Further seeds would slow the page and hardly change its pictures.
_MOST_TALLIES = 1000
_MATRIX_CLASSES = 20
_WEAKEST = 6


@dataclass(frozen=True)
class Confusion:
    counts: Counter[tuple[str, str]]
    """Test rows by true and predicted class, summed over runs."""
    tested: Counter[str]
    """By class, in the dataset's order."""

    def recall(self, label: str) -> float | None:
        return self.counts[label, label] / self.tested[label] if self.tested[label] else None

    def shown(self) -> list[str]:
        """All classes or, of more than a matrix can show, those in the commonest mistakes."""
        confused = [(true, taken) for (true, taken), _ in self.counts.most_common() if true != taken]
        ranked = dict.fromkeys([*chain.from_iterable(confused), *self.tested])
        kept = set(list(ranked)[:_MATRIX_CLASSES])
        return [label for label in self.tested if label in kept]


@dataclass(frozen=True)
class Mistakes:
    seeds: int
    """How many of the cell's seeds these come from."""
    confusion: Confusion
    clusters: list[ClusterMetrics]
    """Weakest first."""
    missed: set[str]
    """The examples that a run got wrong."""

    def weakest(self) -> list[ClusterMetrics]:
        return [each for each in self.clusters if each.confused_with][:_WEAKEST]

    def by_class(self) -> dict[str, list[ClusterMetrics]]:
        """Classes and their clusters, both with the lowest recall first and the untested last."""
        rows = defaultdict(list)
        for each in sorted(self.clusters, key=lambda each: (not each.test_size, each.recall or 0)):
            rows[each.label].append(each)
        confusion = self.confusion
        return {
            label: rows[label]
            for label in sorted(rows, key=lambda label: (not confusion.tested[label], confusion.recall(label) or 0))
        }


def mistakes(session: Session, cell: CellRuns, classes: int) -> Mistakes:
    """`cell` has a complete seed."""
    seeds = list(cell.seeds.values())
    seeds = seeds[: max(1, _MOST_TALLIES // (classes * len(seeds[0])))]
    ids = [run.id for folds in seeds for run in folds]
    by_class = [tally for tallies in runs.class_tallies(session, ids).values() for tally in tallies]
    by_cluster = runs.cluster_tallies(session, ids)
    missed = {item for tally in by_cluster for item in tally.examples[: tally.test_size - tally.correct]}
    return Mistakes(len(seeds), _confusion(by_class), cluster_metrics(by_cluster, len(seeds)), missed)


def _confusion(tallies: list[ClassTally]) -> Confusion:
    confusion = Confusion(Counter(), Counter())
    for tally in tallies:
        confusion.tested[tally.label] += tally.test_size
        for taken, count in (tally.confused_with | {tally.label: tally.correct}).items():
            confusion.counts[tally.label, taken] += count
    return confusion
