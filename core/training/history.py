"""The learning curve of a training run."""

from math import isfinite

import torch
from torch import Tensor

from core.errors import Diverged
from core.monitor import Monitor
from core.specs.results import HistoryPoint


class History:
    """Sums each step's figures on the device, and hands their means to the monitor now and then."""

    def __init__(self, monitor: Monitor, steps_per_epoch: float) -> None:
        self._monitor, self._steps_per_epoch = monitor, steps_per_epoch
        self.points: list[HistoryPoint] = []
        self.sums: dict[str, Tensor] = {}
        """[P] for each figure, since the last point."""

    def add(self, figures: dict[str, Tensor]) -> None:
        for name, figure in figures.items():
            if name not in self.sums:
                self.sums[name] = torch.zeros_like(figure)
            self.sums[name] += figure.detach()

    def close_point(self, step: int) -> None:
        """Record the means up to `step`. Raises Diverged if one of them is not finite."""
        steps = step - (self.points[-1].step if self.points else 0)
        means = {name: self.sums[name].mean().item() / steps for name in sorted(self.sums)}
        if not all(map(isfinite, means.values())):
            raise diverged(step)
        for total in self.sums.values():
            total.zero_()
        self.record(HistoryPoint(step=step, epoch=step / self._steps_per_epoch, values=means))

    def record(self, point: HistoryPoint) -> None:
        self.points.append(point)
        self._monitor.record(point)


def diverged(step: int) -> Diverged:
    return Diverged(
        f"The loss stopped being finite by step {step}. Lower learning_rate, or set precision to 'float32'."
    )
