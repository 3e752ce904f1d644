"""The training loop of every neural method, on CPU and CUDA."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from math import ceil
from time import monotonic
from typing import Protocol

import torch
from torch import Tensor, nn

from core.context import Context
from core.errors import Diverged
from core.monitor import Stopped
from core.precision import autocast
from core.specs.neural import NeuralSpec
from core.training.checkpoint import TrainingState
from core.training.graph import Captured
from core.training.history import History
from core.training.noise import Noise, step_keys
from core.training.rows import Batches
from core.training.threads import threaded

_HISTORY_POINTS = 100
_STEPS_WORTH_THREADS = 300
_SHARE_FOR_SAVING = 0.1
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

    def losses(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        """float32 [P] each: `loss`, which is minimised, and others for the history.

        `rows` has a batch from each stream, and `done` is the share of training that has passed. It draws
        from `noise` alone and never reads a tensor's value on the host, so that it can be captured.
        """


def fit(
    objective: Objective, spec: NeuralSpec, context: Context, *, sgd: bool = False, clip: float | None = None
) -> TrainingState:
    """Train one run's `objective.model` in place, from the monitor's checkpoint if it has one.

    It takes Adam, or with `sgd` momentum. `clip` bounds the norm of the whole gradient.
    """
    training = Training(objective, spec, [context], sgd=sgd, clip=clip)
    if dropped := dict(training.run()):
        raise dropped[0]
    return training.state


class Training:
    """Of a pack of runs, each with its own context. They share the settings of `spec` and a device."""

    def __init__(
        self,
        objective: Objective,
        spec: NeuralSpec,
        contexts: Sequence[Context],
        *,
        sgd: bool = False,
        clip: float | None = None,
    ) -> None:
        assert not clip or len(contexts) == 1, "clipping would tie a pack's runs together"
        self._objective, self._precision, self._clip = objective, spec.precision, clip
        self._packable = bool(spec.free_in_pack)
        self._device, self._monitors = contexts[0].device, [context.monitor for context in contexts]
        model, per_epoch = objective.model, objective.batches[0].per_epoch
        # Each step brings its learning rate.
        optimiser = (
            torch.optim.SGD(model.parameters(), momentum=0.9, fused=True)
            if sgd
            else torch.optim.Adam(model.parameters(), fused=True, capturable=self._device.type == "cuda")
        )
        self.state = TrainingState(model, optimiser, History(self._monitors, per_epoch))
        self._steps = ceil(spec.epochs * per_epoch)
        keys = step_keys([context.seed for context in contexts], self._steps)
        done = (torch.arange(self._steps) + 0.5) / self._steps
        rates = spec.learning_rate * torch.tensor(list(map(_SCHEDULES[spec.schedule], done.tolist())))
        self._timetable = [each.to(self._device) for each in (keys, done, rates)]
        self._next_save = monotonic()

    def run(self) -> Iterator[tuple[int, Stopped | Diverged]]:
        """Train to the end, and yield each run that drops out on the way.

        Its slice of the model goes on being computed, so that shapes stay fixed. No other run reads it.
        """
        live, streams = list(range(len(self._monitors))), self._objective.batches
        with self._stepper() as update:
            for step in range(self.state.restore(self._monitors, self._device), self._steps):
                update(*(each[step] for each in self._timetable), *(each.at(step) for each in streams))
                yield from self._report(step + 1, live)
                if not live:
                    return
        finite = [each.isfinite().reshape(len(self._monitors), -1).all(1) for each in self.state.model.parameters()]
        sound = torch.stack(finite).all(0).tolist()
        yield from ((run, _diverged(self._steps)) for run in live if not sound[run])

    def _stepper(self) -> AbstractContextManager[Callable[..., None]]:
        if self._device.type == "cuda":
            return nullcontext(Captured(self._update, self._device))
        if not self._packable:
            return nullcontext(self._update)
        # Such a run gets one core or all of them, depending on what else is waiting.
        return threaded(self._update, torch.get_num_threads() if self._steps >= _STEPS_WORTH_THREADS else 1)

    def _update(self, keys: Tensor, done: Tensor, learning_rate: Tensor, *rows: Tensor) -> None:
        optimiser = self.state.optimiser
        with autocast(self._precision, self._device):
            losses = self._objective.losses(rows, Noise(keys), done)
        optimiser.zero_grad()
        losses["loss"].sum().backward()
        if self._clip:
            nn.utils.clip_grad_norm_(self.state.model.parameters(), self._clip)
        optimiser.param_groups[0]["lr"] = learning_rate
        optimiser.step()
        self.state.history.add(losses)

    def _report(self, taken: int, live: list[int]) -> Iterator[tuple[int, Stopped | Diverged]]:
        """Tell the monitors of `live` runs that `taken` steps are done. Those that end are removed and yielded."""
        if taken % ceil(self._steps / _HISTORY_POINTS) == 0 or taken == self._steps:
            for run in self.state.history.close_point(taken, live):
                live.remove(run)
                yield run, _diverged(taken)
        stops = self._progress(taken, live)
        if stops or (monotonic() >= self._next_save and any(self._monitors[run].checkpoint_due() for run in live)):
            self._save(taken, live)
        if stops:
            # The order to stop a pack arrives run by run. The rest of it has come while they were saving.
            stops |= self._progress(taken, [run for run in live if run not in stops])
        for run, stop in stops.items():
            live.remove(run)
            yield run, stop

    def _progress(self, taken: int, runs: Sequence[int]) -> dict[int, Stopped]:
        stops = {}
        for run in runs:
            try:
                self._monitors[run].progress(taken / self._steps)
            except Stopped as stop:
                stops[run] = stop.with_traceback(None)  # which would keep the whole pack on the device
        return stops

    def _save(self, taken: int, runs: Sequence[int]) -> None:
        """All runs save at one step, so that they can resume together."""
        started = monotonic()
        for run in runs:
            self._monitors[run].save_checkpoint(self.state.dump(run, taken))
        # A large pack on slow storage would else be due again as soon as it has saved.
        self._next_save = started + (monotonic() - started) / _SHARE_FOR_SAVING


def _diverged(step: int) -> Diverged:
    return Diverged(
        f"The loss stopped being finite by step {step}. Lower learning_rate, or set precision to 'float32'."
    )
