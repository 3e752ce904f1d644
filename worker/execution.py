"""Carrying out a batch, inside the trainer process, and reporting how it goes and ends."""

import errno
import secrets
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from time import monotonic

import torch
from threadpoolctl import threadpool_limits

from core.context import Context
from core.data.folder import Folder, NotStored
from core.environment import describe, machine_fault
from core.errors import Failure
from core.machine import memory_bytes
from core.monitor import Monitor, Stage, Stopped
from core.packing import pack_size
from core.specs.base import Record
from core.specs.results import HistoryPoint
from store import files
from store.settings import Settings
from worker.handlers import TaskContext, handle
from worker.messages import (
    Batch,
    Capacity,
    Checkpointed,
    Done,
    Dropped,
    Failed,
    Lost,
    Progress,
    Recorded,
    Result,
    TaskRequest,
)

_BYTES_PER_LANE = 2**31
_SPANS: dict[Stage, tuple[float, float]] = {"prepare": (0, 0.1), "train": (0.1, 0.95), "evaluate": (0.95, 1)}
_SECONDS_BETWEEN_EVENTS = 0.1


def capacity_of(device: torch.device, note: str | None) -> Capacity:
    lanes = max(1, min(torch.get_num_threads(), memory_bytes() // _BYTES_PER_LANE)) if device.type == "cpu" else 1
    return Capacity(environment=describe(device), pack_size=pack_size(device), lanes=lanes, note=note)


def carry_out(
    batch: Batch,
    stops: Mapping[str, threading.Event],
    settings: Settings,
    device: torch.device,
    emit: Callable[[Record], None],
) -> None:
    tasks = [
        TaskContext(
            request, settings, Context(request.key.seed, device, Reporter(request, settings, emit, stops[request.task]))
        )
        for request in batch.requests
    ]
    left = dict(enumerate(tasks))

    def end(index: int, result: Done | Exception) -> None:
        task = left[index]
        if isinstance(result, Done):
            emit(result.model_copy(update={"task": task.request.task, "notes": task.context.monitor.notes}))
        else:
            emit(_result_of(result, task).model_copy(update={"task": task.request.task}))
        del left[index]

    try:
        with _one_core() if batch.one_core else nullcontext():
            for index, result in handle(tasks):
                end(index, result)
    except Exception as error:
        for index in list(left):
            end(index, error)


@contextmanager
def _one_core() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


class Reporter(Monitor):
    """Turns progress, history and checkpoints into events for the worker."""

    def __init__(
        self, request: TaskRequest, settings: Settings, emit: Callable[[Record], None], stop: threading.Event
    ) -> None:
        super().__init__()
        self._request, self._emit, self._stop = request, emit, stop
        self._storage, self._checkpoint_seconds = files.storage(settings), settings.checkpoint_seconds
        self._span, self._checkpoint = (0.0, 1.0), request.checkpoint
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
            self._emit(Progress(task=self._request.task, fraction=start + (end - start) * fraction))

    def record(self, point: HistoryPoint) -> None:
        super().record(point)
        self._emit(Recorded(task=self._request.task, point=point))

    def checkpoint_due(self) -> bool:
        return monotonic() - self._saved >= self._checkpoint_seconds

    def save_checkpoint(self, state: bytes) -> None:
        key = f"{self._request.task_folder}/{files.CHECKPOINTS}/{secrets.token_hex(8)}.safetensors"
        # Training need not end for want of a checkpoint: storage may be back by the time it matters.
        with suppress(OSError):
            self._storage.write(key, state)
            self._checkpoint = key
            self._emit(Checkpointed(task=self._request.task, key=key))
        self._saved = monotonic()

    def load_checkpoint(self) -> bytes | None:
        path = self._checkpoint and self._storage.path(self._checkpoint)
        return path.read_bytes() if path and path.exists() else None


def _result_of(error: Exception, task: TaskContext) -> Result:
    """What an exception in the trainer means for its task."""
    if isinstance(error, Stopped):
        return Dropped()
    message, trace = _storable(str(error)[:4000]), _storable("".join(traceback.format_exception(error))[-30_000:])
    if isinstance(error, Failure):
        return Failed(code=error.code, message=message, traceback=trace)
    if isinstance(error, NotStored):
        # What the attempt has stored so far is removed with it, and the next one needs that room again.
        room = error.size + sum(file.size for file in Folder(task.output.root).files())
        return Lost(
            cause=f"storage did not take a file ({error.strerror}); its disk may be full", traceback=trace, room=room
        )
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Lost(cause=f"the disk was full ({error.strerror})", traceback=trace)
    what = f"{type(error).__name__}: {message}"
    if machine_fault(error):
        return Lost(cause=f"the trainer met {what}", traceback=trace)
    message = f"A fault in fewlabel ({what}). The worker's log has the traceback, as has GET /v1/runs/{{id}}/traceback."
    return Failed(code="internal_error", message=message, traceback=trace)


def _storable(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()
