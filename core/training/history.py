"""The learning curves of a pack's runs."""

from collections.abc import Sequence
from math import isfinite

import torch
from torch import Tensor

from core.monitor import Monitor
from core.specs.results import HistoryPoint


class History:
    """Sums each step's losses on the device, and now and then hands their means to each run's monitor."""

    def __init__(self, monitors: Sequence[Monitor], steps_per_epoch: float) -> None:
        self._monitors, self._steps_per_epoch = monitors, steps_per_epoch
        self.points: list[list[HistoryPoint]] = [[] for _ in monitors]
        self.sums: dict[str, Tensor] = {}
        """[P] for each loss, since the last point."""

    def add(self, losses: dict[str, Tensor]) -> None:
        if not self.sums:
            self.sums = {name: torch.zeros_like(loss) for name, loss in losses.items()}
        torch._foreach_add_([self.sums[name] for name in losses], [loss.detach() for loss in losses.values()])

    def close_point(self, step: int, runs: Sequence[int]) -> list[int]:
        """Record the means of `runs` up to `step`. Returns those that get no point, as a mean is not finite."""
        names, diverged = sorted(self.sums), []
        sums = torch.stack([self.sums[name] for name in names], dim=1).tolist()
        torch._foreach_zero_(list(self.sums.values()))
        for run in runs:
            steps = step - (self.points[run][-1].step if self.points[run] else 0)
            means = {name: total / steps for name, total in zip(names, sums[run], strict=True)}
            if all(map(isfinite, means.values())):
                self.record(run, HistoryPoint(step=step, epoch=step / self._steps_per_epoch, values=means))
            else:
                diverged.append(run)
        return diverged

    def record(self, run: int, point: HistoryPoint) -> None:
        self.points[run].append(point)
        monitor = self._monitors[run]
        # A run that starts over in a smaller pack passes points that its monitor already has.
        if not monitor.history or point.step > monitor.history[-1].step:
            monitor.record(point)
