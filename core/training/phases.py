"""Several trainings in one run, behind one progress figure, one history and one checkpoint."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from core.context import Context
from core.monitor import Monitor
from core.specs.results import HistoryPoint
from core.training.checkpoint import TrainingState


class Phases:
    """`costs` names the trainings, with their relative lengths. A name prefixes its losses in the history.

    The checkpoint holds the last state of each, so a later attempt passes through finished ones without a step.
    """

    def __init__(self, costs: Mapping[str, float], context: Context) -> None:
        self._costs, self._context = costs, context
        self._done, self._steps = 0.0, 0
        self._states: dict[str, bytes] = {}
        if (checkpoint := context.monitor.load_checkpoint()) is not None:
            # If it is damaged, the first training finds it so, and says that it starts again.
            self._states = {next(iter(costs)): b""}
            with suppress(SafetensorError):
                self._states = {name: state.tobytes() for name, state in safetensors.numpy.load(checkpoint).items()}

    def run(self, name: str, fit: Callable[[Context], TrainingState]) -> None:
        share = self._costs[name] / sum(self._costs.values())
        monitor = _Phase(self._context.monitor, name, self._states, self._done, share, self._steps)
        state = fit(replace(self._context, monitor=monitor))
        steps = state.history.points[0][-1].step
        self._states[name] = state.dump(0, steps)
        self._done, self._steps = self._done + share, self._steps + steps


@dataclass
class _Phase(Monitor):
    run: Monitor
    name: str
    states: dict[str, bytes]
    start: float
    share: float
    earlier_steps: int

    def __post_init__(self) -> None:
        super().__init__()

    def progress(self, fraction: float) -> None:
        self.run.progress(min(self.start + self.share * fraction, 1))

    def note(self, text: str) -> None:
        self.run.note(text)

    def record(self, point: HistoryPoint) -> None:
        values = {f"{self.name}{figure}": value for figure, value in point.values.items()}
        self.run.record(HistoryPoint(step=self.earlier_steps + point.step, epoch=point.epoch, values=values))

    def checkpoint_due(self) -> bool:
        return self.run.checkpoint_due()

    def save_checkpoint(self, state: bytes) -> None:
        self.states[self.name] = state
        arrays = {name: np.frombuffer(each, np.uint8) for name, each in self.states.items()}
        self.run.save_checkpoint(safetensors.numpy.save(arrays))

    def load_checkpoint(self) -> bytes | None:
        return self.states.get(self.name)
