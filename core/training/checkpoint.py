"""All that a run needs to go on exactly where it stopped, as safetensors bytes.

A checkpoint holds one run, whichever pack it was in. It needs no random state: batches and noise follow from the
seed and the step.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from torch import Tensor, nn

from core.monitor import Monitor
from core.specs.results import HistoryPoint
from core.training.history import History

_PROGRESS = "loop/progress"


class _Position(BaseModel):
    # Raise it when a change to the networks or to their draws means that older training cannot be continued.
    format: Literal[2] = 2
    step: int
    points: list[HistoryPoint]


@dataclass(frozen=True)
class Checkpoint:
    progress: _Position
    tensors: dict[str, Tensor]

    @classmethod
    def of(cls, monitor: Monitor) -> Self | None:
        """What an earlier attempt left, if it can be used."""
        if (saved := monitor.load_checkpoint()) is None:
            return None
        try:
            tensors = safetensors.torch.load(saved)
            return cls(_Position.model_validate_json(tensors.pop(_PROGRESS).numpy().tobytes()), tensors)
        except (SafetensorError, ValidationError):
            monitor.note("An earlier attempt left an outdated or damaged checkpoint, so training started again.")
            return None


def saved_step(monitor: Monitor) -> int:
    """The number of steps that earlier attempts at a run have taken."""
    checkpoint = Checkpoint.of(monitor)
    return checkpoint.progress.step if checkpoint else 0


@dataclass(frozen=True)
class TrainingState:
    """In a pack of several, each tensor is a scalar that all runs share, or has the run as its first dimension."""

    model: nn.Module
    optimiser: torch.optim.Optimizer
    history: History

    def dump(self, run: int, step: int) -> bytes:
        """One run's state after `step` steps."""
        runs = len(self.history.points)
        groups = {
            "model": self.model.state_dict(),
            "sums": self.history.sums,
            **self.optimiser.state_dict()["state"],  # by the number of the parameter
        }
        tensors = {
            f"{group}/{name}": (tensor.chunk(runs)[run] if tensor.ndim else tensor).cpu().contiguous()
            for group, named in groups.items()
            for name, tensor in named.items()
        }
        progress = bytearray(_Position(step=step, points=self.history.points[run]).model_dump_json().encode())
        return safetensors.torch.save(tensors | {_PROGRESS: torch.frombuffer(progress, dtype=torch.uint8)})

    def restore(self, monitors: Sequence[Monitor], device: torch.device) -> int:
        """Take over the runs' checkpoints and return their step. Unless all have one of the same step, that is 0."""
        checkpoints = [checkpoint for monitor in monitors if (checkpoint := Checkpoint.of(monitor))]
        steps = [each.progress.step for each in checkpoints]
        if not steps or steps.count(steps[0]) < len(monitors):
            return 0
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in checkpoints[0].tensors.items():
            group, name = key.split("/")
            groups[group][name] = torch.cat([each.tensors[key] for each in checkpoints]) if tensor.ndim else tensor
        self.model.load_state_dict(groups.pop("model"))
        self.history.sums = {name: total.to(device) for name, total in groups.pop("sums").items()}
        moments = {int(parameter): named for parameter, named in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        for run, checkpoint in enumerate(checkpoints):
            for point in checkpoint.progress.points:
                self.history.record(run, point)
        return steps[0]
