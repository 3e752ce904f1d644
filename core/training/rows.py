"""The training rows on the device, and the order in which steps take them."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor

from core.arrays import Array, Ints
from core.features.scaling import Scaler
from core.seeds import stream

_STEPS_AHEAD = 256


class DeviceRows:
    """Inputs as a network takes them: pixels in [0, 1], kept as uint8, or standardised features."""

    def __init__(self, x: Array, device: torch.device) -> None:
        self.size, self.device = int(np.prod(x.shape[1:])), device
        self.image = x.shape[1:] if x.dtype == np.uint8 else None
        """(H, W, C), or None for features."""
        if self.image:
            self.scaler = Scaler(np.zeros(self.size, np.float32), np.ones(self.size, np.float32))
        else:
            self.scaler = Scaler.fit(x)
            x = self.scaler(x)
        self._x = torch.from_numpy(np.require(x, requirements=["C", "W"])).flatten(1).to(device)

    def __len__(self) -> int:
        return len(self._x)

    def __getitem__(self, rows: Tensor) -> Tensor:
        """float32 [P, B, size] for row numbers [P, B]."""
        x = self._x.index_select(0, rows.flatten()).view(*rows.shape, -1)
        return x.float().div_(255) if self.image else x


class Batches:
    """Endless shuffled passes over each run's rows. A step's batch depends on the seed and the step alone."""

    def __init__(
        self, rows: Sequence[Ints], size: int, seeds: Sequence[int], purpose: str, device: torch.device
    ) -> None:
        count = len(rows[0])
        self.size = min(size, count)
        self.per_epoch = count / self.size
        self._rows, self._seeds, self._purpose, self._device = rows, seeds, purpose, device
        # Whole passes are shuffled a lap ahead, so that few steps wait for a copy to the device.
        self._passes = ceil(_STEPS_AHEAD / self.per_epoch)
        self._lap_steps = self._passes * count // self.size
        self._lap, self._order = -1, torch.empty(0)

    def at(self, step: int) -> Tensor:
        """Row numbers [P, size]."""
        lap, position = divmod(step, self._lap_steps)
        if lap != self._lap:
            orders = [
                stream(seed, self._purpose, lap).permuted(np.tile(rows, (self._passes, 1)), axis=1).ravel()
                for seed, rows in zip(self._seeds, self._rows, strict=True)
            ]
            self._lap, self._order = lap, torch.from_numpy(np.stack(orders)).to(self._device)
        return self._order[:, position * self.size : (position + 1) * self.size]
