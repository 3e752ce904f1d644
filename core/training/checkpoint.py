"""All that a training run needs to go on exactly where it stopped, as safetensors bytes."""

from collections import defaultdict
from dataclasses import dataclass

import safetensors.torch
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from core.specs.results import HistoryPoint
from core.training.history import History

_PROGRESS = TypeAdapter(tuple[int, list[HistoryPoint]])


@dataclass(frozen=True)
class TrainingState:
    """It holds no random state: batches and noise follow from the seed and the step."""

    model: nn.Module
    optimiser: torch.optim.Optimizer
    history: History

    def dump(self, step: int) -> bytes:
        """The state after `step` steps."""
        progress = bytearray(_PROGRESS.dump_json((step, self.history.points)))
        groups = {
            "loop": {"progress": torch.frombuffer(progress, dtype=torch.uint8)},
            "model": self.model.state_dict(),
            "sums": self.history.sums,
            **self.optimiser.state_dict()["state"],  # by the number of the parameter
        }
        return safetensors.torch.save(
            {f"{group}/{name}": tensor for group, named in groups.items() for name, tensor in named.items()}
        )

    def restore(self, checkpoint: bytes, device: torch.device) -> int:
        """Take over a dumped state and return its step. A damaged one raises SafetensorError, harmlessly."""
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in safetensors.torch.load(checkpoint).items():
            group, name = key.split("/")
            groups[group][name] = tensor
        step, points = _PROGRESS.validate_json(groups.pop("loop")["progress"].numpy().tobytes())
        self.model.load_state_dict(groups.pop("model"))
        self.history.sums = {name: total.to(device) for name, total in groups.pop("sums").items()}
        moments = {int(parameter): named for parameter, named in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        for point in points:
            self.history.record(point)
        return step
