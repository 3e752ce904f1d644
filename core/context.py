"""Where a piece of work runs."""

from dataclasses import dataclass, field

import torch

from core.monitor import Monitor


@dataclass(frozen=True)
class Context:
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    monitor: Monitor = field(default_factory=Monitor)
