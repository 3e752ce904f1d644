"""Noticing, without target labels, that adaptation has ruined a model."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.errors import Collapsed, some
from core.monitor import Monitor
from core.validation.metrics import wilson

# A class is lost if it keeps under this part of its expected rows, and enough were expected to tell.
_KEPT, _ENOUGH_ROWS = 0.1, 5
_LEARNT, _RARE = 0.5, 0.05
_FAR_UNDER = 0.15
_NEARLY_ALL = 0.95


def learnt_shares(y: Ints, answers: Ints, classes: int) -> Floats:
    """Each class's share of the labels `y`; 0 for one that `answers` have not learnt, whose loss would be chance."""
    true, answered, right = (np.bincount(each, minlength=classes) for each in (y, answers, y[y == answers]))
    recall, false_alarms = right / true.clip(1), (answered - right) / (len(y) - true).clip(1)
    return np.where(recall - false_alarms >= _LEARNT, true / len(y), 0)


def check_classes(classes: Sequence[str], source: Floats, before: Ints, after: Ints, monitor: Monitor) -> None:
    """Raise Collapsed if classes were lost; if they are rare, only note it.

    `source` holds its `learnt_shares`; `before` and `after` the two models' answers on the same target rows.
    """
    baseline, adapted = (np.bincount(y, minlength=len(classes)) / len(y) for y in (before, after))
    if not source.any():
        monitor.note("Even the source-only network has learnt no class, so do not use this model. Check learning_rate.")
    if adapted.max() >= max(_NEARLY_ALL, (1 + source.max()) / 2):
        monitor.note(
            f"The model predicts only '{classes[int(adapted.argmax())]}' on {adapted.max():.1%} of the target. "
            "Check that this is true."
        )
    # The lesser, since a model that is lost in a new domain may well pour it into a rare class.
    expected = np.minimum(source, baseline)
    lost = (adapted < _KEPT * expected) & (expected * len(after) >= _ENOUGH_ROWS)
    if not lost.any():
        return
    finding = (
        f"The source-only model predicts {some(list(compress(classes, lost)))} for "
        f"{baseline[lost].sum():.1%} of the target, and the adapted one for {adapted[lost].sum():.1%}."
    )
    if expected[lost].sum() >= _RARE:
        raise Collapsed(finding)
    monitor.note(f"Adaptation may have lost a rare class. {finding}")


def check_source(before: Mask, after: Mask) -> None:
    """Raise Collapsed if the adapted model is clearly far worse. Both say which held-out source rows were right."""
    interval = wilson(int(after.sum()), len(after))
    if interval and interval[1] < before.mean() and after.mean() < before.mean() - _FAR_UNDER:
        raise Collapsed(f"Accuracy on the source fell from {before.mean():.1%} to {after.mean():.1%}.")
