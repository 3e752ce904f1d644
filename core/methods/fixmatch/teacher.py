"""Where pseudo-labels come from: first logits, then a running mean of the student that they keep in check."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from core.arrays import Floats
from core.methods.fixmatch.network import Network
from core.specs.methods.fixmatch import FixMatchSpec

# Between these shares of training, the running mean takes over from the first logits.
_HANDOVER_FROM, _HANDOVER_TO = 0.15, 0.35
# Without it the network settles on a copy of the first logits.
_SHARPENING = 1.4
_ALIGNMENT_RATE = 0.3


class Teacher(nn.Module):
    """`first` holds logits [N, classes] for the pool, if there are any to start from."""

    first: Tensor | None
    bias: Tensor

    def __init__(self, student: Network, first: Floats | None, classes: int, spec: FixMatchSpec) -> None:
        super().__init__()
        self._averaging, self._anchor = spec.averaging, spec.anchor or 0
        self.mean = deepcopy(student).requires_grad_(False).eval()
        # A later attempt computes them again, so a checkpoint leaves them out.
        self.register_buffer("first", None if first is None else torch.tensor(first), persistent=False)
        self.register_buffer("bias", torch.zeros(classes))

    def follow(self, student: Network) -> None:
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
        # Sharpening would teach a weak class away. This holds each class to its share under the first logits.
        self.bias.add_((first.softmax(-1) - logits.softmax(-1)).mean(0), alpha=_ALIGNMENT_RATE)
        return logits
