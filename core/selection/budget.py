"""Simulating a labelling budget: which of the pool's labels stay visible."""

import numpy as np

from core.arrays import Ints, digest
from core.context import Context
from core.errors import BadData
from core.features.cache import CachedDataset
from core.features.encoder import features_of
from core.seeds import stream
from core.selection.policies import Pool, choose
from core.specs.features import versioned
from core.specs.labels import LabelSpec


def reveal(data: CachedDataset, pool: Ints, spec: LabelSpec, context: Context) -> Ints:
    """The sorted, distinct rows of `pool` that keep their label."""
    rows = np.unique(pool)
    candidates = np.flatnonzero(data.labels.labelled[rows])
    budget = spec.rows(len(candidates))
    if budget > len(candidates):
        raise BadData(f"labels.budget is {budget}, but this split trains on {len(candidates)} labelled rows.")
    if budget == len(candidates):
        return rows[candidates]
    if spec.policy == "stratified":
        return np.sort(_stratified(rows[candidates], data.labels.y, budget, context.seed))

    def pick() -> Ints:
        seen = Pool(lambda: features_of(spec.features, data, rows, context), candidates, np.zeros(0, int))
        return np.sort(rows[choose(spec.policy, seen, budget, spec.centres, context)])

    settings = f"{spec.policy}-{budget}-{spec.centres}-{versioned(spec.features)}-{context.seed}"
    return np.asarray(data.cached(f"labels-{digest(rows, [-1], candidates)}-{settings}", pick))


def _stratified(rows: Ints, y: Ints, budget: int, seed: int) -> Ints:
    """Equal rows per class; what a small class cannot supply goes to the others. The one oracle policy."""
    random = stream(seed, "stratified labels")
    rows = random.permutation(rows)
    rows = rows[np.argsort(y[rows], kind="stable")]
    turn = np.arange(len(rows)) - np.searchsorted(y[rows], y[rows])
    return rows[np.lexsort((random.permutation(y.max() + 1)[y[rows]], turn))][:budget]
