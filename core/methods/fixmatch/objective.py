"""FixMatch's network, its teacher, and the loss: cross-entropy of labels and pseudo-labels, under augmentation."""

from collections.abc import Sequence
from copy import deepcopy
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from core.arrays import Floats
from core.context import Context
from core.methods import TrainingSet
from core.methods.fixmatch import FixMatchSpec
from core.seeds import stream
from core.training.augment import Augmentation, dropout
from core.training.networks import dense, extractor, initialise, shaped
from core.training.noise import Noise
from core.training.pseudo_labels import pseudo_label_loss
from core.training.rows import Batches, DeviceRows

# Between these shares of training, the running mean takes over from the first logits.
_HANDOVER_FROM, _HANDOVER_TO = 0.15, 0.35
# Without it the network settles on a copy of the first logits.
_SHARPENING = 1.4
_ALIGNMENT_RATE = 0.3
_LABELS_PER_POOL_ROW = 0.25
_DOUBTFUL_SHARE = 0.125


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, side, stride, padding=side // 2)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def _convolutions(height: int, width: int, channels: int) -> nn.Sequential:
    return nn.Sequential(
        *_convolution(channels, 32, side=5, stride=2 if min(height, width) > 16 else 1),
        *_convolution(32, 32),
        nn.MaxPool2d(2, ceil_mode=True),
        *_convolution(32, 64),
        *_convolution(64, 64, stride=2),
        nn.Flatten(),
    )


class FixMatchNetwork(nn.Module):
    """For rows of `shape`: convolutional for images (H, W, C), else dense."""

    def __init__(self, shape: tuple[int, ...], classes: int, spec: FixMatchSpec) -> None:
        super().__init__()
        self._shape, self._equalize, self._dropout = shape, spec.equalize, spec.dropout
        self.extractor = _convolutions(*shape) if len(shape) == 3 else extractor(shape)
        # In evaluation mode, or batch norm would learn from the blank row.
        width = self.eval()._features(torch.zeros(1, *shape).flatten(1)).shape[1]
        self.head = dense(width, 128, classes)
        self.train()

    def _features(self, x: Tensor) -> Tensor:
        return self.extractor(shaped(x, self._shape, self._equalize))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        """Class logits, float32 [B, classes], from flattened rows [B, size]. With `noise`, under dropout."""
        features = self._features(x)
        return self.head(dropout(features[None], self._dropout, noise)[0] if noise else features).float()


class Teacher(nn.Module):
    """`first` holds logits [N, classes] for the pool, if there are any to start from."""

    first: Tensor | None
    bias: Tensor

    def __init__(self, student: FixMatchNetwork, first: Floats | None, classes: int, spec: FixMatchSpec) -> None:
        super().__init__()
        self._averaging, self._anchor = spec.averaging, spec.anchor
        self.mean = deepcopy(student).requires_grad_(False).eval()
        # A later attempt computes them again, so a checkpoint leaves them out.
        self.register_buffer("first", None if first is None else torch.tensor(first), persistent=False)
        self.register_buffer("bias", torch.zeros(classes))

    def follow(self, student: FixMatchNetwork) -> None:
        """Move the running mean towards the student's weights and batch statistics."""
        for mean, newest in zip(self.mean.state_dict().values(), student.state_dict().values(), strict=True):
            if mean.is_floating_point():
                mean.lerp_(newest, 1 - self._averaging)

    def forward(self, clean: Tensor, rows: Tensor, done: Tensor) -> Tensor:
        """Logits [B, classes] for the pool's `rows` [B], whose inputs are `clean` [B, size]."""
        logits = self.mean(clean)
        if self.first is None:
            return logits
        first = self.first[rows]
        handed_over = ((done - _HANDOVER_FROM) / (_HANDOVER_TO - _HANDOVER_FROM)).clamp(0, 1)
        logits = first.lerp(_SHARPENING * logits.lerp(first, self._anchor), handed_over) + self.bias
        # Sharpening alone would lose a weak class. This holds each class to its share under the first logits.
        self.bias.add_((first.softmax(-1) - logits.softmax(-1)).mean(0), alpha=_ALIGNMENT_RATE)
        return logits


class FixMatchObjective:
    """For one run. `first` holds logits [N, classes] for the pool, if there are any to start from."""

    def __init__(self, train_set: TrainingSet, first: Floats | None, spec: FixMatchSpec, context: Context) -> None:
        device, self._spec = context.device, spec
        self.pool = DeviceRows(train_set.x, device)
        self.student = FixMatchNetwork(train_set.x.shape[1:], train_set.classes, spec)
        initialise(self.student, stream(context.seed, "fixmatch"))
        self.teacher = Teacher(self.student, first, train_set.classes, spec)
        self.model = nn.ModuleList([self.student, self.teacher]).to(device)

        streams = {"pool": (np.arange(len(self.pool)), 1.0)}
        if first is not None and spec.focus:
            # Most rows are soon learnt and then give no gradient; the borders between classes lie among these.
            # Labelled rows are all equally sure, and a file may be sorted by class.
            tie_breaks = stream(context.seed, "doubtful ties").random(len(first))
            least_sure = np.lexsort((tie_breaks, first.max(1)))[: ceil(_DOUBTFUL_SHARE * len(first))]
            streams["doubtful"] = least_sure, spec.focus
        streams["labelled"] = train_set.labelled, _LABELS_PER_POOL_ROW
        self.batches = [
            Batches([rows], ceil(multiple * spec.batch_size), [context.seed], name, device)
            for name, (rows, multiple) in streams.items()
        ]
        self._y = torch.tensor(train_set.y, dtype=torch.int64, device=device)
        self._augment = Augmentation(self.pool.image, spec.warp, spec.input_noise, device)

    def losses(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        spec, every, labels = self._spec, torch.cat(list(rows), dim=1), self._y[rows[-1][0]]
        clean, taught = self.pool[every], every.shape[1] - len(labels)
        self.teacher.follow(self.student)
        guesses = self.teacher(clean[0, :taught], every[0, :taught], done)
        logits = self.student(self._augment(clean, noise)[0], noise)
        pseudo_loss, share = pseudo_label_loss(guesses, logits[:taught], spec.threshold, soft=spec.soft)
        label_loss = cross_entropy(logits[taught:], labels)
        losses = {"loss": label_loss + pseudo_loss, "label_loss": label_loss, "confident_share": share}
        return {name: loss[None] for name, loss in losses.items()}
