"""M2's loss, for a pack of runs.

L(x,y) = E_q[log p(x|z,y)] + log p(y) - beta D(q(z|x,y) || p(z))
U(x)   = sum_y q(y|x) L(x,y) + H(q(y|x))
loss   = -mean L(labelled) - mean U(pool) + alpha cross-entropy + balance imbalance + consistency disagreement
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from core.methods import PackedRun
from core.methods.m2 import DIVERGENCE_TRAITS, M2Spec
from core.methods.m2.divergences import DIVERGENCES
from core.methods.m2.networks import Networks
from core.methods.m2.priors import PRIORS
from core.methods.mlp import cross_entropy
from core.training.networks import PerRun
from core.training.noise import Noise
from core.training.rows import Batches, DeviceRows

_MAX_LOG_VARIANCE = 12.0
_CONFIDENT, _SHARPENING = 0.9, 2.0


class M2Objective:
    def __init__(self, runs: Sequence[PackedRun[M2Spec]]) -> None:
        train_set, spec, device = runs[0].train_set, runs[0].spec, runs[0].context.device
        seeds, specs = [run.context.seed for run in runs], [run.spec for run in runs]

        def per_run(values: Sequence[object]) -> Tensor:
            return torch.tensor(np.array(values), dtype=torch.float32, device=device)

        self.pool = DeviceRows(train_set.x, device)
        self.model = Networks(self.pool, [run.train_set for run in runs], spec, seeds).to(device)
        self.batches = [
            Batches([np.arange(len(self.pool))] * len(runs), spec.batch_size, seeds, "pool", device),
            Batches([run.train_set.labelled for run in runs], spec.labelled_batch_size, seeds, "labels", device),
        ]
        self._y = per_run([run.train_set.y for run in runs]).long()
        self._classes = torch.arange(train_set.classes, device=device)
        self._binarize, self._label_sum = spec.binarize, LABEL_SUMS[spec.label_sum]
        priors = [PRIORS[each.prior] for each in specs]
        self._latent = PerRun([each.squashed if spec.squash_latent else each.latent for each in priors], device)
        self._divergence = PerRun([DIVERGENCES[each.divergence] for each in specs], device)
        self._min_variance = per_run([each.min_variance for each in specs])[:, None, None]
        max_variance = per_run([DIVERGENCE_TRAITS[each.divergence].max_variance for each in specs])
        self._inverse_range = 1 / (max_variance[:, None, None] - self._min_variance)
        self._beta = per_run([each.beta for each in specs])[:, None]
        self._alpha = per_run([each.alpha for each in specs])
        self._balance = per_run([each.balance for each in specs])
        self._consistency = per_run([each.consistency for each in specs])
        self._balanced, self._consistent = bool(spec.balance), bool(spec.consistency)

    def losses(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        sizes = [batch.shape[1] for batch in rows]
        x, y = self.pool[torch.cat(list(rows), dim=1)], self._y.gather(1, rows[1])
        if self._binarize:
            x = noise.uniform(*x.shape[1:]).lt_(x)
        classifier, class_prior = self.model.classifier, self.model.class_prior
        log_q_perturbed, log_q_labelled = classifier(x, noise).split(sizes, dim=1)
        log_q = classifier(x[:, : sizes[0]]) if classifier.perturbs else log_q_perturbed
        q = log_q.exp()
        mean_q = q.mean(1).clamp(min=1e-8)
        class_prior.observe(mean_q)
        log_prior = class_prior.shares.log()

        labels, weights = self._label_sum(log_q, noise)
        bounds, bound_labelled = self._bounds(x, [labels, y[..., None]], noise)
        labelled = (bound_labelled[..., 0] + log_prior.gather(1, y)).mean(1)
        unlabelled = ((weights * bounds).sum(-1) + (q * (log_prior[:, None] - log_q)).sum(-1)).mean(1)
        error = cross_entropy(log_q_labelled, y)
        losses = {"labelled_bound": labelled, "unlabelled_bound": unlabelled, "cross_entropy": error}
        loss = -labelled - unlabelled + self._alpha * error
        # These two weights grow as training goes: early predictions and early shares are poor guides.
        if self._balanced:
            losses["imbalance"] = class_prior.imbalance(mean_q)
            loss = loss + self._balance * done * losses["imbalance"]
        if self._consistent:
            losses["disagreement"] = _disagreement(log_q.detach(), log_q_perturbed)
            loss = loss + self._consistency * done * losses["disagreement"]
        return losses | {"loss": loss}

    def _bounds(self, x: Tensor, labels: Sequence[Tensor], noise: Noise) -> list[Tensor]:
        """L(x,y) - log p(y) as [P, B, K], for groups of B consecutive rows of x with K labels each.

        All groups pass through the networks together. A row's labels share one draw of eps.
        """
        model, shapes = self.model, [group.shape[1:] for group in labels]
        rows, pairs = [shape[0] for shape in shapes], [shape.numel() for shape in shapes]

        def for_each_label(per_row: Tensor) -> Tensor:
            groups = zip(per_row.split(rows, dim=1), shapes, strict=True)
            return torch.cat([g[:, :, None].expand(-1, *shape, -1).flatten(1, 2) for g, shape in groups], dim=1)

        y = (torch.cat([group.flatten(1) for group in labels], dim=1)[..., None] == self._classes).float()
        m, raw = model.encoder(for_each_label(model.encoder.input(x)), y)
        # min_variance + e^raw, levelling off at the divergence's greatest variance if it has one.
        raw = hardtanh(raw, -_MAX_LOG_VARIANCE, _MAX_LOG_VARIANCE)
        v = self._min_variance + ((-raw).exp() + self._inverse_range).reciprocal()
        z = self._latent(m + v.sqrt() * for_each_label(noise.normal(x.shape[1], m.shape[-1])))
        decoded = model.decoder(z, y).split(pairs, dim=1)
        penalties = (self._beta * self._divergence(m, v).sum(-1)).split(pairs, dim=1)
        return [
            model.likelihood(output.unflatten(1, shape), target) - penalty.unflatten(1, shape)
            for output, target, penalty, shape in zip(decoded, x.split(rows, dim=1), penalties, shapes, strict=True)
        ]


def _disagreement(log_teacher: Tensor, log_student: Tensor) -> Tensor:
    """[P] the student's mean cross-entropy to the sharpened teacher. An unsure teacher's rows count as 0."""
    confident = log_teacher.amax(-1).exp() >= _CONFIDENT
    return -(((_SHARPENING * log_teacher).softmax(-1) * log_student).sum(-1) * confident).mean(1)


def all_labels(log_q: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
    return torch.arange(log_q.shape[-1], device=log_q.device).expand_as(log_q), log_q.exp()


def two_labels(log_q: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
    """The likeliest label, and one drawn from the rest. The sum and its gradient are both unbiased."""
    with torch.no_grad():
        first = log_q.argmax(-1, keepdim=True)
        rest = log_q.scatter(-1, first, -torch.inf)
        gumbel = -(-noise.uniform(*log_q.shape[1:]).log()).log()
        second = (rest + gumbel).argmax(-1, keepdim=True)
    log_second = log_q.gather(-1, second)
    # Its value is the mass of the rest; its gradient is the score function, with the first as the baseline.
    weight = rest.exp().sum(-1, keepdim=True) * (log_second - log_second.detach()).exp()
    return torch.cat([first, second], dim=-1), torch.cat([1 - weight, weight], dim=-1)


LABEL_SUMS = {"all": all_labels, "two": two_labels}
