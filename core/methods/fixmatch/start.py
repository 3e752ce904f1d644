"""The first teacher: `propagation`, on the very rows and labels that the network gets."""

from dataclasses import replace

import numpy as np
import torch

from core.arrays import Array, Floats
from core.context import Context
from core.features.hog import hog
from core.methods import Problem, propagation
from core.methods.blocks import in_blocks
from core.monitor import Monitor
from core.specs.methods.fixmatch import FixMatchSpec
from core.specs.methods.propagation import PropagationSpec


class _Prelude(Monitor):
    """Keeps a run alive and stoppable during work that its progress figure leaves out."""

    def __init__(self, run: Monitor) -> None:
        super().__init__()
        self._run = run

    def progress(self, fraction: float) -> None:
        self._run.progress(0)

    def note(self, text: str) -> None:
        self._run.note(text)


def propagated(problem: Problem, spec: FixMatchSpec, context: Context) -> Floats:
    """float32 [N, classes] scores for the pool; a labelled row scores 1 for its label."""
    monitor, settings = _Prelude(context.monitor), PropagationSpec(dataset=spec.dataset)

    def histograms(images: Array) -> Floats:
        monitor.progress(0)
        return hog(torch.tensor(images)).numpy()

    def score(x: Array) -> Floats:
        monitor.progress(0)
        return propagation.predict(weights, settings, x, context.device).astype(np.float32)

    if problem.features == "pixels":
        problem = replace(problem, x=in_blocks(histograms, problem.x, 256), features="hog")
    weights = propagation.train(problem, settings, replace(context, monitor=monitor))
    scores = in_blocks(score, problem.x, 32_768)
    scores[problem.labelled] = problem.y[problem.labelled, None] == np.arange(problem.classes)
    return scores
