"""The baseline of `benchmarks.speed`: M2's `paper` recipe in plain float32 PyTorch, as a researcher would write it.

It repeats x for each label, but wastes nothing else: the data is in memory as floats, the labels go through the
networks in one batch, the likelihood takes logits, and no step waits for the host.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import log

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot, softplus

PIXELS, CLASSES, LATENT, BATCH = 784, 10, 32, 64


def _mlp(*sizes: int) -> nn.Sequential:
    layers = [layer for inputs, outputs in pairwise(sizes) for layer in (nn.Linear(inputs, outputs), nn.ReLU())]
    for layer in layers[::2]:
        nn.init.xavier_normal_(layer.get_parameter("weight"))
        nn.init.zeros_(layer.get_parameter("bias"))
    return nn.Sequential(*layers[:-1])


class TextbookM2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.classifier = _mlp(PIXELS, 256, CLASSES)
        self.encoder = _mlp(PIXELS + CLASSES, 256, 128, 2 * LATENT)
        self.decoder = _mlp(LATENT + CLASSES, 128, 256, PIXELS)

    def bound(self, x: Tensor, y: Tensor) -> Tensor:
        """L(x,y) for each row."""
        label = one_hot(y, CLASSES).float()
        mean, raw = self.encoder(torch.cat([x, label], dim=1)).chunk(2, dim=1)
        log_variance = softplus(raw)
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        logits = self.decoder(torch.cat([z, label], dim=1))
        likelihood = -binary_cross_entropy_with_logits(logits, x, reduction="none").sum(1)
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1) / 2
        return likelihood - log(CLASSES) - divergence

    def loss(self, unlabelled: Tensor, x: Tensor, y: Tensor, alpha: float) -> Tensor:
        log_q = self.classifier(unlabelled).log_softmax(1)
        labels = torch.arange(CLASSES, device=x.device).repeat(len(unlabelled))
        bounds = self.bound(unlabelled.repeat_interleave(CLASSES, dim=0), labels).view(-1, CLASSES)
        unlabelled_bound = (log_q.exp() * (bounds - log_q)).sum(1)
        return -self.bound(x, y).mean() - unlabelled_bound.mean() + alpha * cross_entropy(self.classifier(x), y)


def steps(x: Tensor, y: Tensor, labelled: Tensor, alpha: float) -> Iterator[None]:
    """Train without end on x [N, PIXELS], whose rows `labelled` have their label in y. Yields after each step."""
    model = TextbookM2().to(x.device)
    optimiser = torch.optim.Adam(model.parameters(), 3e-4)
    while True:
        for rows in torch.randperm(len(x), device=x.device).split(BATCH):
            taught = labelled[torch.randperm(len(labelled), device=x.device)[:BATCH]]
            optimiser.zero_grad()
            model.loss(x[rows], x[taught], y[taught], alpha).backward()
            optimiser.step()
            yield
