"""The weighted squared hinge for all one-vs-rest problems at once, by preconditioned conjugate gradients."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats

_MAX_STEPS = 12
_LINE_STEPS = 2
_TOLERANCE = 1e-4
_TINY = 1e-30


@dataclass(frozen=True)
class Hinge:
    """|w|^2 / 2 + sum_i cost_i max(0, 1 - sign_i w . z_i)^2 / 2, for each class's w and signs."""

    z: Floats
    """float32 [N, M]."""
    cost: Floats
    """float32 [N]."""
    preconditioner: Floats
    """[M, M] the inverse of the Hessian with every row inside the margin, which all classes share."""

    def descend(self, signs: Floats, w: Floats, outputs: Floats) -> None:
        """Improve `w` [classes, M] in place, and with it `outputs` [classes, N], which is w z^T."""
        direction, old_gradient, old_decrement = np.zeros_like(w), np.zeros_like(w), np.ones(len(w))
        for _ in range(_MAX_STEPS):
            slack = 1 - signs * outputs
            pull = self.cost * np.maximum(slack, 0)
            gradient = w - (pull * signs) @ self.z
            steepest = gradient @ self.preconditioner
            decrement = np.vecdot(gradient, steepest)
            if decrement.sum() <= _TOLERANCE * (np.vdot(w, w) + np.vdot(pull, slack)):
                return
            polak_ribiere = np.vecdot(gradient - old_gradient, steepest) / (old_decrement + _TINY)
            direction = np.maximum(polak_ribiere, 0)[:, None] * direction - steepest
            old_gradient, old_decrement = gradient, decrement
            change = direction.astype(np.float32) @ self.z.T
            length = self._step_length(w, direction, slack, signs * change)[:, None]
            w += length * direction
            outputs += length.astype(np.float32) * change

    def _step_length(self, w: Floats, direction: Floats, slack: Floats, gain: Floats) -> Floats:
        """[classes] Newton steps along a line, on which the objective is piecewise quadratic."""
        length, weighted = np.zeros(len(w)), self.cost * gain
        along, squared = np.vecdot(w, direction), np.vecdot(direction, direction)
        for _ in range(_LINE_STEPS):
            left = slack - length[:, None].astype(np.float32) * gain
            inside = weighted * (left > 0)
            slope = along + length * squared - np.vecdot(inside, left)
            length -= slope / (squared + np.vecdot(inside, gain) + _TINY)
        return length
