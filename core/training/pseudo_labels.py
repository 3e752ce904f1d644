"""Learning from unlabelled rows: confident predictions on clean rows teach those on augmented ones."""

import numpy as np
import torch
from torch import Tensor, nn

from core.arrays import Ints

_CONFIDENT = 0.9
_MEMORY = 0.98
# In logits: enough to tip doubtful rows, and too little to overrule sure ones.
_GAIN, _LARGEST_NUDGE = 3.0, 3.0


def pseudo_label_loss(
    teacher: Tensor, student: Tensor, threshold: float = _CONFIDENT, *, soft: bool = False
) -> tuple[Tensor, Tensor]:
    """The mean cross-entropy, to which doubtful rows add 0, and the share of confident rows; logits [B, K].

    The target is the teacher's likeliest class, or with `soft` its probabilities.
    """
    probabilities = teacher.softmax(-1)
    confidence, guess = probabilities.max(-1)
    confident = (confidence >= threshold).float()
    losses = nn.functional.cross_entropy(student, probabilities if soft else guess, reduction="none")
    return (confident * losses).mean(), confident.mean()


class PseudoLabels(nn.Module):
    """For one run. Guesses lean towards classes that get under their share of the labels `y`.

    Without that, a class that starts weak is taught away for good.
    """

    expected: Tensor
    recent: Tensor

    def __init__(self, y: Ints, classes: int) -> None:
        super().__init__()
        shares = torch.tensor((np.bincount(y, minlength=classes) + 1) / (len(y) + classes), dtype=torch.float32)
        self.register_buffer("expected", shares)
        self.register_buffer("recent", shares.clone())

    def forward(self, teacher: Tensor, student: Tensor) -> tuple[Tensor, Tensor]:
        """`pseudo_label_loss`, with the teacher's logits nudged."""
        self.recent.lerp_(teacher.softmax(-1).mean(0), 1 - _MEMORY)
        nudge = (_GAIN * (self.expected / self.recent).log()).clamp(-_LARGEST_NUDGE, _LARGEST_NUDGE)
        return pseudo_label_loss(teacher + nudge, student)
