"""The loss: cross-entropy of the labels + that of pseudo-labels on the pool, both under augmentation."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from core.arrays import Floats
from core.context import Context
from core.methods import Problem
from core.methods.fixmatch.network import Network
from core.methods.fixmatch.teacher import Teacher
from core.methods.networks import initialise
from core.seeds import stream
from core.specs.methods.fixmatch import FixMatchSpec
from core.training.augment import Augmentation
from core.training.noise import Noise
from core.training.pseudo_labels import pseudo_label_loss
from core.training.rows import Batches, Pool

_LABELS_PER_POOL_ROW = 0.25
_DOUBTFUL_SHARE = 0.125


class FixMatchObjective:
    """For one run. `first` holds logits [N, classes] for the pool, if there are any to start from."""

    def __init__(self, problem: Problem, first: Floats | None, spec: FixMatchSpec, context: Context) -> None:
        assert spec.batch_size
        device, self._spec = context.device, spec
        self.pool = Pool(problem.x, device)
        self.student = Network(problem.x.shape[1:], problem.classes, spec)
        initialise(self.student, stream(context.seed, "fixmatch"))
        self.teacher = Teacher(self.student, first, problem.classes, spec)
        self.model = nn.ModuleList([self.student, self.teacher]).to(device)

        streams = {"pool": (np.arange(len(self.pool)), 1.0)}
        if first is not None and spec.focus:
            # Most rows are soon learnt and then give no gradient; the borders between classes lie among these.
            # Labelled rows are all equally sure, and a file may be sorted by class.
            tie_breaks = stream(context.seed, "doubtful ties").random(len(first))
            least_sure = np.lexsort((tie_breaks, first.max(1)))[: ceil(_DOUBTFUL_SHARE * len(first))]
            streams["doubtful"] = least_sure, spec.focus
        streams["labelled"] = problem.labelled, _LABELS_PER_POOL_ROW
        self.batches = [
            Batches([rows], ceil(multiple * spec.batch_size), [context.seed], name, device)
            for name, (rows, multiple) in streams.items()
        ]
        self._y = torch.tensor(problem.y, dtype=torch.int64, device=device)
        self._augment = Augmentation(self.pool.image, spec.warp or 0, spec.input_noise or 0, device)

    def figures(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        spec, every, labels = self._spec, torch.cat(list(rows), dim=1), self._y[rows[-1][0]]
        clean, taught = self.pool[every], every.shape[1] - len(labels)
        self.teacher.follow(self.student)
        guesses = self.teacher(clean[0, :taught], every[0, :taught], done)
        logits = self.student(self._augment(clean, noise)[0], noise)
        pseudo_loss, share = pseudo_label_loss(guesses, logits[:taught], spec.threshold or 0, soft=bool(spec.soft))
        label_loss = cross_entropy(logits[taught:], labels)
        figures = {"loss": label_loss + pseudo_loss, "label_loss": label_loss, "confident_share": share}
        return {name: figure[None] for name, figure in figures.items()}
