"""A real selection: the unlabelled items that a person should label next."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Ints, Mask
from core.context import Context
from core.data.copies import novel, original_items
from core.features.cache import CachedDataset
from core.features.encoder import features_of
from core.seeds import stream
from core.selection.guided import Beliefs, least_sure, lowest
from core.selection.policies import Pool, choose
from core.specs.selection import SelectionSpec

__all__ = ["Beliefs", "Selection", "select"]


@dataclass(frozen=True)
class Selection:
    rows: Ints
    """[budget] distinct unlabelled rows, in the order to label them."""
    audit: Mask
    """[budget] whether the row was drawn at random, and so may be tested on."""


def select(dataset: CachedDataset, spec: SelectionSpec, context: Context, beliefs: Beliefs | None = None) -> Selection:
    """Carry out a resolved spec. `beliefs` come from its `run`, all randomness from its `seed`."""
    context = Context(spec.seed, context.device, context.monitor)
    labelled = np.flatnonzero(dataset.labels.labelled)
    # Keyed by the labelled rows, so that a later round is a fresh draw even with the same seed.
    random = stream(spec.seed, "audit", len(labelled), int(labelled.sum()))
    shuffled = random.permutation(np.flatnonzero(~dataset.labels.labelled))
    is_novel = novel(shuffled, labelled, original_items(dataset.inputs))
    # Copies of an image come last, and only as many as the budget forces.
    offered = np.concatenate([shuffled[is_novel], shuffled[~is_novel]])[: max(spec.budget, is_novel.sum())]

    audit = _evenly(round(spec.budget * spec.audit_share), spec.budget)
    drawn, candidates = np.split(offered, [audit.sum()])
    rows = np.empty(spec.budget, np.int64)
    rows[audit] = drawn
    if budget := spec.budget - len(drawn):
        rows[~audit] = _by_policy(dataset, spec, context, beliefs, candidates, budget)
    return Selection(rows, audit)


def _evenly(count: int, length: int) -> Mask:
    """`count` marks among `length` places, so that every prefix holds its share of them."""
    return np.diff(np.arange(length + 1) * count // length) > 0


def _by_policy(
    dataset: CachedDataset,
    spec: SelectionSpec,
    context: Context,
    beliefs: Beliefs | None,
    candidates: Ints,
    budget: int,
) -> Ints:
    if beliefs and spec.rare_class is not None:
        return lowest(-beliefs.of_class(spec.rare_class), candidates, budget)

    labelled = dataset.labels.labelled
    rows = np.flatnonzero(~(labelled & dataset.in_test))
    # The new audit rows do not count as known: picks that shunned them would make them a hard test set.
    pool = Pool(
        lambda: features_of(spec.features, dataset, rows, context),
        np.searchsorted(rows, candidates),
        np.flatnonzero(labelled[rows]),
    )
    if beliefs:
        return rows[least_sure(pool, beliefs.margins()[rows], budget, context)]
    return rows[choose(spec.policy, pool, budget, spec.centres, context)]
