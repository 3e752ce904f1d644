"""Recognising the data that a model was trained on, without keeping any of it.

A model holds two Bloom filters of one hash and a byte a row. One in eight of all possible rows passes such a filter,
so no row can be got back from it by trying values. Only the share of a whole file that passes says anything.
"""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import bdtrc

from core.arrays import Array, Ints, Mask, blocks
from core.context import Context
from core.data.copies import stored_images
from core.data.inputs import Table
from core.features.cache import CachedDataset
from core.features.encoder import Encoder
from core.specs.base import Record

# Values are rounded to one of these shares of a standard deviation. With the coarse one, a file that was saved with
# fewer digits keeps nearly all its hashes; the fine one tells apart the rows of a table with few numbers.
_COARSE_STEP, FINE_STEP = 2**-6, 2**-14
_NUMBERS_FOR_COARSE = 4
_BLOCK = 8192
_MOST_POOL_ROWS = 10_000
_FALSE_ALARMS = 1e-4


def _mixed(values: Array) -> Array:
    """SplitMix64. Model files depend on it."""
    x = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def _digests(items: Iterable[bytes]) -> Array:
    return np.fromiter((int.from_bytes(hashlib.sha256(item).digest()[:8]) for item in items), np.uint64)


@dataclass(frozen=True)
class HashedRows:
    """Some rows of a dataset, by what a model sees of them: not their order, their labels or the file's format."""

    data: CachedDataset
    rows: Ints
    contents: Array
    """uint64 [rows]"""

    @classmethod
    def of(cls, data: CachedDataset, rows: Ints, encoder: Encoder, context: Context, step: float) -> Self:
        inputs = data.inputs
        if not isinstance(inputs, Table):
            every = data.cached("image-hashes", lambda: _digests(stored_images(inputs, np.arange(len(inputs)))))
            return cls(data, rows, every[rows])
        contents = np.empty(len(rows), np.uint64)
        for part in blocks(len(rows), _BLOCK):
            steps = np.rint(encoder.encode(data, rows[part], context) / step).astype(np.int64)
            contents[part] = steps.view(np.uint64) @ _mixed(np.arange(steps.shape[1]))
        return cls(data, rows, _mixed(contents))

    def where(self, kept: Mask) -> "HashedRows":
        return HashedRows(self.data, self.rows[kept], self.contents[kept])

    def hashes(self, with_ids: bool) -> Array:
        if not with_ids:
            return self.contents
        ids = self.data.ids
        every = self.data.cached("id-hashes", lambda: _digests(map(str.encode, ids.texts())))
        return self.contents ^ every[self.rows]

    @cached_property
    def counts(self) -> Ints:
        """How many groups hold each distinct row. Copies share a group, so more than one is coincidence."""
        pairs = self.contents ^ _mixed(self.data.groups[self.rows])
        return np.unique(self.contents[np.unique(pairs, return_index=True)[1]], return_counts=True)[1]

    @property
    def coincidence(self) -> float:
        """The chance that a new row equals one of these, as in a table of a few small categories."""
        is_table = isinstance(self.data.inputs, Table)
        return float(self.counts[self.counts > 1].sum() / self.counts.sum()) if is_table else 0


class RowFilter(Record):
    bits: str
    """Base64."""
    one_in: int
    """It holds, and is asked about, only the rows whose hash this divides."""
    with_ids: bool
    """Where most rows coincide with others, a row's id has to match too."""
    coincidence: float

    @classmethod
    def of(cls, rows: HashedRows, one_in: int = 1) -> Self:
        with_ids, counts = rows.coincidence > 0.5, rows.counts
        # By the rule of three, as a few rows can all differ where many would not.
        chance = np.square(counts / counts.sum()).sum() if with_ids else rows.coincidence + 3 / (counts.sum() + 10)
        hashes = rows.hashes(with_ids)
        kept = np.unique(hashes[hashes % one_in == 0])
        bits = np.zeros(8 * max(len(kept), 1), bool)
        bits[kept // one_in % len(bits)] = True
        text = base64.b64encode(np.packbits(bits).tobytes()).decode()
        return cls(bits=text, one_in=one_in, with_ids=with_ids, coincidence=chance)

    def overlap(self, rows: HashedRows) -> "Overlap":
        bits = np.unpackbits(np.frombuffer(base64.b64decode(self.bits), np.uint8)).astype(bool)
        hashes, inverse = np.unique(rows.hashes(self.with_ids), return_inverse=True)
        asked, slots = hashes % self.one_in == 0, hashes // self.one_in % len(bits)
        passed = asked & bits[slots]
        chance, trials, hits = 1 - (1 - bits.mean()) * (1 - self.coincidence), int(asked.sum()), int(passed.sum())
        reach = len(np.unique(slots[passed])) / max(int(bits.sum()), 1)
        if not hits or bdtrc(hits - 1, trials, chance) > _FALSE_ALARMS:
            return Overlap(np.zeros(len(inverse), bool), 0, reach)
        return Overlap(passed[inverse], (hits - chance * trials) / (1 - chance) / trials, reach)


@dataclass(frozen=True)
class Overlap:
    suspects: Mask
    """[rows] those that pass the filter, if more do than chance explains."""
    share: float
    """Roughly the share of the rows that are among the filter's."""
    reach: float
    """At least the share of the filter's rows that are there."""


class TrainingRows(Record):
    taught: RowFilter
    """The rows whose labels trained the model."""
    pool: RowFilter
    """A sample of all training rows, as a few taught ones go unnoticed in a file with many more labels."""
    step: float

    @classmethod
    def of(cls, data: CachedDataset, pool: Ints, taught: Ints, encoder: Encoder, context: Context) -> Self:
        rows, step = HashedRows.of(data, np.unique(pool), encoder, context, FINE_STEP), FINE_STEP
        if sum(coding.column.kind == "number" for coding in encoder.columns) >= _NUMBERS_FOR_COARSE:
            coarse = HashedRows.of(data, rows.rows, encoder, context, _COARSE_STEP)
            if coarse.coincidence < rows.coincidence + 0.002:
                rows, step = coarse, _COARSE_STEP
        one_in = -(-len(rows.rows) // _MOST_POOL_ROWS)
        own = rows.where(np.isin(rows.rows, taught))
        return cls(taught=RowFilter.of(own), pool=RowFilter.of(rows, one_in), step=step)

    def suspects(self, rows: HashedRows) -> Mask:
        """Which of these labelled rows may have taught the model: all of them, if this is its training data."""
        taught = self.taught.overlap(rows)
        whole = taught.share > 0.5 or (taught.reach > 0.9 and self.pool.overlap(rows).share > 0.5)
        return taught.suspects | whole
