"""The trainer's Monitor: it turns progress, history and checkpoints into events for the worker."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from core.monitor import Monitor, Stage, Stopped
from core.specs.base import Record
from core.specs.results import HistoryPoint
from store import files
from store.settings import Settings
from worker.messages import Checkpointed, Order, Progress, Recorded

_SPANS: dict[Stage, tuple[float, float]] = {"prepare": (0, 0.1), "train": (0.1, 0.95), "evaluate": (0.95, 1)}
_SECONDS_BETWEEN_EVENTS = 0.1


class Reporter(Monitor):
    def __init__(self, order: Order, settings: Settings, emit: Callable[[Record], None], stop: threading.Event) -> None:
        super().__init__()
        self._order, self._emit, self._stop = order, emit, stop
        self._storage, self._checkpoint_seconds = files.storage(settings), settings.checkpoint_seconds
        self._span, self._checkpoint = (0.0, 1.0), order.checkpoint
        self._reported = self._saved = monotonic()

    def enter(self, stage: Stage) -> None:
        self._span, self._saved = _SPANS[stage], monotonic()
        self.progress(0)

    def progress(self, fraction: float) -> None:
        if self._stop.is_set():
            raise Stopped
        if monotonic() - self._reported >= _SECONDS_BETWEEN_EVENTS:
            start, end = self._span
            self._reported = monotonic()
            self._emit(Progress(task=self._order.task, fraction=start + (end - start) * fraction))

    def record(self, point: HistoryPoint) -> None:
        super().record(point)
        self._emit(Recorded(task=self._order.task, point=point))

    def checkpoint_due(self) -> bool:
        return monotonic() - self._saved >= self._checkpoint_seconds

    def save_checkpoint(self, state: bytes) -> None:
        key = f"{self._order.task_folder}/{files.CHECKPOINTS}/{secrets.token_hex(8)}.safetensors"
        # Training need not end for want of a checkpoint: storage may be back by the time it matters.
        with suppress(OSError):
            self._storage.write(key, state)
            self._checkpoint = key
            self._emit(Checkpointed(task=self._order.task, key=key))
        self._saved = monotonic()

    def load_checkpoint(self) -> bytes | None:
        path = self._checkpoint and self._storage.path(self._checkpoint)
        return path.read_bytes() if path and path.exists() else None
