"""Copies: they belong on one side of a split, and once one has a label the others have nothing to teach."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import pdtr, pdtrc

from core.arrays import Array, Floats, Ints, Mask
from core.data.inputs import Inputs, Photos, Pixels, Table
from core.data.labels import UNLABELLED

# Equal rows are copies where they are this many times as common as chance makes them.
_EXCESS = 10
_SIGNIFICANCE = 0.001
# A table of a few kinds of row, each there many times, is a tally of categories.
_FEW_KINDS, _MANY_TIMES = 20, 10
# With this many kinds, a split that keeps equal rows together is safe even if they only coincide.
_ENOUGH_KINDS, _PLENTY_OF_KINDS = 50, 1_000
# Equal rows with different labels in more than this share of cases are the repeated trials of an experiment.
_MOST_DISAGREEING = 0.1


def originals(rows: Iterable[bytes]) -> Ints:
    """For each row, the position of the first row with the same bytes."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(sha256(row).digest(), i) for i, row in enumerate(rows)])


def stored_images(images: Pixels | Photos, rows: Ints) -> Iterator[bytes]:
    if isinstance(images, Photos):
        return (images.files[row] for row in rows.tolist())
    array = np.asarray(images.array)
    return (array[row].tobytes() for row in rows.tolist())


def original_items(inputs: Inputs, y: Ints | None = None) -> Ints:
    """[rows] the row that each is a copy of, or itself. The labels `y` help to tell copies among a table's rows."""
    rows = np.arange(len(inputs))
    if not isinstance(inputs, Table):
        return originals(stored_images(inputs, rows))
    values = np.asarray(inputs.values)
    columns = [values[:, index] for index, column in enumerate(inputs.columns) if not column.set_aside]
    _, first, kind, counts = np.unique(
        _hashes(columns, len(rows)), return_index=True, return_inverse=True, return_counts=True
    )
    if len(first) == len(rows) or (len(first) < _FEW_KINDS and len(rows) > _MANY_TIMES * len(first)):
        return rows
    y = np.full(len(rows), UNLABELLED) if y is None else y
    original, expected = _repeated_whole(kind, counts, y), _equals_by_chance((each[first] for each in columns), counts)
    if (original == rows).all() and _repeated_unevenly(kind, counts, y, expected):
        return first[kind]
    return np.where(_beyond_chance(counts, expected)[kind], first[kind], original)


def _bits(column: Floats) -> Array:
    """Integers that are equal where the values are, with all missing values alike."""
    return np.where(np.isnan(column), np.inf, column + 0.0).astype(np.float64).view(np.uint64)


def _hashes(columns: list[Floats], rows: int) -> Array:
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        hashes ^= _bits(column)
        for _ in range(2):
            hashes = (hashes ^ (hashes >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return hashes


def _repeated_whole(kind: Ints, counts: Ints, y: Ints) -> Ints:
    """The originals, if the table is a smaller one several times over: chance does not give every count one divisor."""
    rows, times = np.arange(len(kind)), int(np.gcd.reduce(counts))
    balanced = len(counts) < _FEW_KINDS and (counts == times).all()
    if balanced or not 1 < times < _MANY_TIMES or float(times) ** -len(counts) > _SIGNIFICANCE:
        return rows
    sets = np.lexsort((-y, kind)).reshape(-1, times)
    if ((y[sets] != y[sets[:, :1]]) & (y[sets] != UNLABELLED)).any(1).mean() > _MOST_DISAGREEING:
        return rows
    rows[sets] = sets.min(1, keepdims=True)
    return rows


def _repeated_unevenly(kind: Ints, counts: Ints, y: Ints, expected: Floats) -> bool:
    """Whether equal rows agree in their labels, and their counts are unlike chance or grouping them costs little."""
    known = y != UNLABELLED
    repeats = (np.bincount(kind[known]) > 1).sum()
    disagreeing = (np.bincount(np.unique(np.c_[kind, y][known], axis=0)[:, 0]) > 1).sum()
    if len(counts) < _ENOUGH_KINDS or disagreeing > _MOST_DISAGREEING * repeats:
        return False
    # Independent draws leave about this many rows alone if all kinds are equally likely, and more if they are not.
    alone, by_chance = (counts == 1).sum(), len(kind) * np.exp(-counts.mean())
    too_few_alone = 2 * alone < by_chance and pdtr(alone, by_chance) < _SIGNIFICANCE
    too_many_pairs = counts @ (counts - 1) > 2 * counts @ expected
    return bool(too_few_alone or (repeats >= _FEW_KINDS and (too_many_pairs or len(counts) > _PLENTY_OF_KINDS)))


def _equals_by_chance(columns: Iterable[Floats], counts: Ints) -> Floats:
    """[kinds] how many other rows would equal one of each kind, if no row were a copy. `columns` are [kinds].

    It is the row count times the share of each of its values. Columns depend on each other, so the share is also
    taken among the other kinds that agree on the earlier columns, and the larger one counts.
    """

    def others_like(keys: Ints) -> Array:
        return np.bincount(keys, counts)[keys] - counts

    total, repeated = counts.sum(), counts > 1
    expected, earlier = np.full(len(counts), float(total)), np.zeros(len(counts), np.int64)
    for column in columns:
        value = np.unique(_bits(column), return_inverse=True)[1]
        both = np.unique(earlier * len(counts) + value, return_inverse=True)[1]
        share = (others_like(value) + counts) / total
        expected *= np.maximum(share, (others_like(both) + share) / (others_like(earlier) + 1))
        earlier = both
        if expected[repeated].max() * total < _SIGNIFICANCE:
            return np.where(repeated, expected, 0)
    return expected


def _beyond_chance(counts: Ints, expected: Floats) -> Mask:
    """[kinds] which are copies: the most kinds, least likely first, whose pairs far outnumber those of chance."""
    order = np.argsort(expected, kind="stable")
    pairs, by_chance = np.cumsum((counts * (counts - 1) // 2)[order]), np.cumsum((counts * expected / 2)[order])
    # Kinds that are equally likely are judged together, or the first few would stand out by luck.
    ends = np.diff(expected[order], append=np.inf) > 0
    clear = ends & (pairs >= _EXCESS * by_chance) & (pdtrc(pairs - 1, by_chance) < _SIGNIFICANCE)
    return (expected <= expected[order][clear].max(initial=-1)) & (counts - 1 >= _EXCESS * expected)


def joined_groups(groups: Ints, original: Ints) -> Ints:
    """[rows] groups that also hold each row's copies. Each of `groups` must be a row in that group."""
    rows = np.arange(len(groups))
    if (original == rows).all():
        return groups
    links = (np.tile(rows, 2), np.concatenate([original, groups]))
    graph = coo_array((np.ones(2 * len(rows), bool), links), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def novel(rows: Ints, seen: Ints, original: Ints) -> Mask:
    """Which of `rows` copy neither an earlier one of them nor a row in `seen`."""
    first = np.zeros(len(rows), bool)
    first[np.unique(original[rows], return_index=True)[1]] = True
    return first & ~np.isin(original[rows], original[seen])
