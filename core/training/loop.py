"""The training loop of every neural method, on CPU and CUDA."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Protocol

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from core.context import Context
from core.precision import autocast
from core.specs.methods.neural import NeuralSpec
from core.training.checkpoint import TrainingState
from core.training.graph import Captured
from core.training.history import History, diverged
from core.training.noise import Noise, step_keys
from core.training.rows import Batches

_HISTORY_POINTS = 100
_WARM_UP, _DECAY = 0.03, 0.3

_SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "trapezoid": lambda done: min(done / _WARM_UP, 1.0, (1 - done) / _DECAY),
    "annealed": lambda done: (1 + 10 * done) ** -0.75,
}


class Objective(Protocol):
    """What a method brings to the loop, for a pack of P runs."""

    @property
    def model(self) -> nn.Module:
        """All that training changes, buffers included."""

    @property
    def batches(self) -> Sequence[Batches]:
        """The streams of rows. An epoch is one pass over the first."""

    def figures(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        """float32 [P] each: `loss`, which is minimised, and others for the history.

        `rows` has a batch from each stream, and `done` is the share of training that has passed. It draws
        from `noise` alone and never reads a tensor's value on the host, so that it can be captured.
        """


def fit(
    objective: Objective,
    spec: NeuralSpec,
    seeds: Sequence[int],
    context: Context,
    *,
    sgd: bool = False,
    clip: float | None = None,
) -> TrainingState:
    """Train `objective.model` in place, from the monitor's checkpoint if it has one, with Adam or with momentum.

    `clip` bounds the norm of the whole gradient, so it is for a pack of one.
    """
    assert spec.epochs and spec.learning_rate and spec.schedule and spec.precision, "the spec is resolved"
    model, device, monitor = objective.model, context.device, context.monitor
    per_epoch, on_gpu = objective.batches[0].per_epoch, device.type == "cuda"
    steps = ceil(spec.epochs * per_epoch)
    rate, precision = torch.zeros((), device=device), spec.precision
    optimiser = (
        torch.optim.SGD(model.parameters(), rate, momentum=0.9, fused=True)
        if sgd
        else torch.optim.Adam(model.parameters(), rate, fused=True, capturable=on_gpu)
    )
    history = History(monitor, per_epoch)
    state = TrainingState(model, optimiser, history)

    def update(keys: Tensor, done: Tensor, learning_rate: Tensor, *rows: Tensor) -> None:
        with autocast(precision, device):
            figures = objective.figures(rows, Noise(keys), done)
        optimiser.zero_grad()
        figures["loss"].sum().backward()
        if clip:
            nn.utils.clip_grad_norm_(model.parameters(), clip, foreach=True)
        optimiser.param_groups[0]["lr"] = learning_rate
        optimiser.step()
        history.add(figures)

    keys = step_keys(seeds, steps).to(device)
    done = (torch.arange(steps) + 0.5) / steps
    rates = spec.learning_rate * torch.tensor(list(map(_SCHEDULES[spec.schedule], done.tolist())))
    done, rates = done.to(device), rates.to(device)
    run_step = Captured(update, device) if on_gpu else update
    point_every = ceil(steps / _HISTORY_POINTS)

    for step in range(_resume(state, context), steps):
        run_step(keys[step], done[step], rates[step], *(batches.at(step) for batches in objective.batches))
        taken = step + 1
        if taken % point_every == 0 or taken == steps:
            history.close_point(taken)
        # Before `progress`, which raises when the run has to stop.
        if monitor.checkpoint_due():
            monitor.save_checkpoint(state.dump(taken))
        monitor.progress(taken / steps)
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise diverged(steps)
    return state


def _resume(state: TrainingState, context: Context) -> int:
    """The number of steps that an earlier attempt has already taken."""
    checkpoint = context.monitor.load_checkpoint()
    if checkpoint is None:
        return 0
    try:
        return state.restore(checkpoint, context.device)
    except SafetensorError:
        context.monitor.note("An earlier attempt left a damaged checkpoint, so training started again.")
        return 0
