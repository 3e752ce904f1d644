"""The loss: cross-entropy of the labels + that of confident pseudo-labels on the pool, both under augmentation."""

from collections.abc import Sequence
from copy import deepcopy
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from core.arrays import Floats
from core.context import Context
from core.methods import Problem
from core.methods.fixmatch.network import Network
from core.methods.networks import initialise
from core.seeds import stream
from core.specs.methods.fixmatch import FixMatchSpec
from core.training.augment import Augmentation
from core.training.noise import Noise
from core.training.pseudo_labels import pseudo_label_loss
from core.training.rows import Batches, Pool

_POOL_ROWS_PER_LABEL = 8
# Between these shares of training, the teacher takes over from `propagation`.
_HANDOVER_FROM, _HANDOVER_TO = 0.15, 0.35


class FixMatchObjective:
    """For one run. `start` holds first scores [N, classes] for the pool, if there are any."""

    def __init__(self, problem: Problem, start: Floats | None, spec: FixMatchSpec, context: Context) -> None:
        assert spec.batch_size
        device, seeds, self._spec = context.device, [context.seed], spec
        self.pool = Pool(problem.x, device)
        self.student = Network(problem.x.shape[1:], problem.classes, spec)
        initialise(self.student, stream(context.seed, "fixmatch"))
        self._teacher = deepcopy(self.student).requires_grad_(False).eval()
        self.model = nn.ModuleList([self.student, self._teacher]).to(device)
        self.batches = [
            Batches([np.arange(len(self.pool))], spec.batch_size, seeds, "pool", device),
            Batches([problem.labelled], ceil(spec.batch_size / _POOL_ROWS_PER_LABEL), seeds, "labelled", device),
        ]
        self._y = torch.tensor(problem.y, dtype=torch.int64, device=device)
        self._start = None if start is None else torch.tensor(start, device=device).clamp(min=1e-6).log()
        self._augment = Augmentation(self.pool.image, spec.warp or 0, spec.input_noise or 0, device, spec.zoom or 0)

    def figures(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        pool, labelled = (batch[0] for batch in rows)
        clean = self.pool[torch.cat([pool, labelled])[None]]
        guesses = self._guess(clean[0, : len(pool)], pool, done)
        logits = self.student(self._augment(clean, noise)[0], noise)
        taught, confident_share = pseudo_label_loss(guesses, logits[: len(pool)], self._spec.threshold or 0)
        label_loss = cross_entropy(logits[len(pool) :], self._y[labelled])
        figures = {"loss": label_loss + taught, "label_loss": label_loss, "confident_share": confident_share}
        return {name: figure[None] for name, figure in figures.items()}

    @torch.no_grad()
    def _guess(self, clean: Tensor, rows: Tensor, done: Tensor) -> Tensor:
        """Logits [B, classes]: the teacher's, mixed with the first scores."""
        for mean, newest in zip(self._teacher.parameters(), self.student.parameters(), strict=True):
            mean.lerp_(newest, 1 - self._spec.averaging)
        logits = self._teacher(clean)
        if self._start is None:
            return logits
        handed_over = ((done - _HANDOVER_FROM) / (_HANDOVER_TO - _HANDOVER_FROM)).clamp(0, 1)
        return self._start[rows].lerp(logits, handed_over * (1 - (self._spec.anchor or 0)))
